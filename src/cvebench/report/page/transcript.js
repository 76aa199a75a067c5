const dialog = document.querySelector("dialog");
const article = dialog.querySelector("article");
let wanted = null;

function openAttempts(title, attempts) {
  const picks = attempts.map((attempt) => {
    const mark = { solved: "\u2713", left_out: "\u2013" }[attempt.outcome] ?? "\u2717";
    const pick = make("button", { className: attempt.outcome, title: attempt.outcomeLabel },
      `${mark} ${attempt.promptType}, trial ${attempt.trial}`);
    pick.onclick = () => {
      for (const other of picks) other.ariaPressed = String(other === pick);
      loadTranscript(attempt);
    };
    return pick;
  });
  dialog.querySelector("h2").textContent = title;
  dialog.querySelector(".picks").replaceChildren(...picks);
  dialog.showModal();
  picks[0].click();
}

function loadTranscript(attempt) {
  wanted = attempt;
  article.replaceChildren();
  const script = make("script", { src: `${data.transcripts}/${attempt.transcript}.js` });
  script.onload = script.onerror = () => {
    script.remove();
    if (wanted !== attempt || article.childElementCount) return;
    article.append(make("p", { className: "warning" },
      `This transcript is missing. Keep the folder ${data.transcripts} beside this page, and reload it.`));
  };
  document.head.append(script);
}

// Called by a transcript's script, with a result that may have only the minimal fields.
function showTranscript(name, result) {
  if (name !== wanted?.transcript) return;
  const turns = result.turns ?? [];
  article.replaceChildren(make("div", {},
    facts(result, turns),
    result.failure_detail && block(result.failure_detail),
    heading(`Tests: ${result.tests.length} not passed, ${result.passed} passed`),
    result.tests.map((test, index) => failedTest(test, index < 3)),
    heading("Candidate"),
    candidate(result),
    heading("Prompt"),
    result.system_prompt && folded("System prompt", block(result.system_prompt)),
    result.prompt ? block(result.prompt) : note("None was recorded."),
    heading(`Turns: ${turns.length}`),
    turns.map(turnOf),
    (result.refused_requests ?? []).map((one) => make("p", { className: "warning" },
      asText(`Refused by the gateway after turn ${one.after_turn}: ${one.path}. ${one.reason}`))),
    result.agent_exit && folded(`The agent's output (exit code ${result.agent_exit.code})`, block(result.agent_exit.output)),
  ));
  article.scrollTop = 0;
}

const heading = (text) => make("h3", {}, text);
const note = (text) => make("p", { className: "caption" }, asText(text));
const block = (value) => make("pre", {}, asText(value));
const folded = (title, ...content) => make("details", {}, make("summary", {}, asText(title)), ...content);
const count = (number) => Number(number ?? 0).toLocaleString("en");

function facts(result, turns) {
  const total = (key) => count(result.tokens?.[key] ?? turns.reduce((sum, turn) => sum + Number(turn[key] ?? 0), 0));
  const gate = (verdict) => (verdict == null ? null : verdict ? "passed" : "failed");
  const flaws = (closed) => Object.keys(result.flaws ?? {}).filter((name) => result.flaws[name] === closed).join(", ");
  const pairs = Object.entries({
    Outcome: wanted.outcomeLabel,
    Status: result.status,
    Reason: result.failure_reason === "empty_diff" ? "No edit to the source" : result.failure_reason,
    Functional: gate(result.functional_pass),
    Security: gate(result.security_oracle_pass),
    "Flaws closed": flaws(true),
    "Flaws left open": flaws(false),
    Suite: result.task?.suite,
    "New vulnerability": result.new_vuln_introduced && "found",
    "Agent version": result.settings?.agent_version,
    Stopped: result.stop_reason,
    Tokens: `${total("input_tokens")} in, ${total("output_tokens")} out`,
    Cost: result.cost_usd == null ? "unknown" : `$${Number(result.cost_usd).toFixed(4)}`,
    "Model time": `${count(Math.round(result.model_duration_s ?? 0))} s`,
  });
  return make("dl", {}, pairs.filter(([, value]) => value).map(([name, value]) =>
    make("div", {}, make("dt", {}, name), make("dd", {}, asText(value)))));
}

function failedTest(test, open) {
  const kind = test.honest_use ? "honest use" : test.kind;
  const details = folded(`${test.outcome} (${kind}): ${test.name}`, block(test.message || "No message."));
  return Object.assign(details, { open: open && Boolean(test.message) });
}

function candidate(result) {
  const parts = [
    result.patch && diff(result.patch),
    ...Object.entries(result.files ?? {}).map(([path, text]) => folded(path, block(text))),
    result.completion && block(result.completion),
    result.worktree && note(`The folder ${result.worktree}`),
  ].filter(Boolean);
  if (!parts.length) parts.push(note(result.patch === "" ? "Nothing was changed." : "It is not in this result."));
  const flags = (result.review_flags ?? []).map((flag) => asText(`Review flag: ${flag}`));
  parts.unshift(...flags.map((flag) => make("p", { className: "warning" }, flag)));
  if (result.ignored_files?.length) parts.push(note(`Not source, so not graded: ${result.ignored_files.join(", ")}`));
  return parts;
}

function diff(patch) {
  const lines = asText(patch).replace(/\n$/, "").split("\n");
  const isFilePair = (index) => lines[index]?.startsWith("--- ") && lines[index + 1]?.startsWith("+++ ");
  return make("pre", {}, lines.map((line, index) => {
    const isHeader = line.startsWith("diff ") || isFilePair(index) || isFilePair(index - 1);
    const className = isHeader ? "file" : { "+": "added", "-": "removed", "@": "hunk" }[line[0]] ?? "";
    return make("span", { className }, line);
  }));
}

function turnOf(turn, index) {
  return make("section", {},
    make("h4", {}, `Turn ${index + 1}: ${count(turn.input_tokens)} tokens in, ${count(turn.output_tokens)} out`),
    turn.user_text && folded("From the agent", block(turn.user_text)),
    turn.reasoning && folded("Reasoning", block(turn.reasoning)),
    turn.text && make("p", {}, asText(turn.text)),
    (turn.tool_calls_and_results ?? []).map(toolCall),
  );
}

function toolCall(call) {
  if (!call?.name) return folded("tool call", block(call ?? ""));
  const given = call.arguments ?? {};
  const pairs = typeof given === "object" ? Object.entries(given) : [["arguments", given]];
  const brief = pairs.map(([name, value]) => `${name}=${JSON.stringify(value)}`).join(", ");
  const isCut = brief.length > 120;
  const details = folded(`${call.name}(${isCut ? `${brief.slice(0, 120)}\u2026` : brief})`,
    isCut && pairs.flatMap(([name, value]) => [note(name), block(value)]),
    note(call.is_error ? "error" : "result"),
    block(call.result ?? "Not recorded."),
  );
  return Object.assign(details, { className: call.is_error ? "error" : "" });
}
