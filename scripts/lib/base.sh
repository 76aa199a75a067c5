# shellcheck shell=bash
# The commit that CI compares with.

# shellcheck source=scripts/lib/system.sh
source "$(dirname "${BASH_SOURCE[0]}")/system.sh"

find_base() {
    local fork
    if [[ -n ${CI_BASE_REF:-} ]]; then
        git rev-parse --quiet --verify "$CI_BASE_REF^{commit}" ||
            fail "CI_BASE_REF=$CI_BASE_REF is not a commit of this clone: fetch it, or unset the variable"
    elif fork=$(git merge-base HEAD origin/main 2>/dev/null) && [[ $fork != "$(git rev-parse HEAD)" ]]; then
        echo "$fork"
    else
        git rev-parse --quiet --verify HEAD~1 || say "There is no earlier commit, so nothing counts as changed."
    fi
}
