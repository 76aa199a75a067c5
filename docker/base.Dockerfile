# cve-bench/base: Python, git, uv, poetry and the harness.
# Tasks are set up on the stage `tools`, so that a change to the harness runs no setup.sh again.
ARG BASE_IMAGE=python:3.12-slim

FROM ${BASE_IMAGE} AS install
ARG BUILD_ID
LABEL cve-bench.scaffold=${BUILD_ID}
COPY network /build/network
RUN . /build/network/settings.sh \
 && apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git tzdata \
 && ln -s "$(python3 -c 'import os, sys; print(os.path.realpath(sys.executable))')" /opt/python3 \
 && python3 -m venv /opt/venv \
 && python3 -m venv /opt/poetry \
 && /opt/poetry/bin/pip install --no-cache-dir 'poetry>=2.1,<3' \
 && /opt/poetry/bin/pip install --no-cache-dir --target /opt/uv 'uv>=0.9,<1' \
 && ln -s /opt/poetry/bin/poetry /usr/local/bin/poetry \
 # The slim image ships no bytecode, and a read-only sandbox would compile the library at every start.
 && python3 -m compileall -q -j 0 -x '/(site-packages|tests?|lib2to3|idlelib)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
 && echo 'agent:x:1000:1000::/tmp:/bin/bash' >> /etc/passwd \
 && echo 'agent:x:1000:' >> /etc/group \
 && mkdir -p /repo /opt/pristine \
 && rm -rf /build /var/lib/apt/lists/* /root/.cache

# A copy of the files alone: no layer keeps the CA bundle, proxy or index that the install used.
FROM scratch AS tools
COPY --from=install / /
ENV PATH=/usr/local/bin:/usr/local/sbin:/usr/bin:/usr/sbin:/bin:/sbin LANG=C.UTF-8
CMD ["bash"]
