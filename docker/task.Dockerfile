# A task's environment. BASE_IMAGE is the base image, or what the task's own Dockerfile made of it.
ARG BASE_IMAGE=cve-bench/base

FROM ${BASE_IMAGE} AS setup
ARG BUILD_ID
LABEL cve-bench.scaffold=${BUILD_ID}
COPY . /build
RUN bash /build/setup-task.sh

# Only the tree and its environment go on: no task file, history, cache or network setting.
FROM ${BASE_IMAGE}
# pip and poetry carry their own copies of urllib3, requests and others, which may hold a task's fix.
RUN rm -rf /opt/uv /opt/poetry /usr/local/bin/poetry /usr/local/bin/pip* /opt/venv /opt/cve-bench /repo/* /repo/.[!.]* \
        /usr/share/python-wheels /root/.cache \
        $(/opt/python3 -c 'import sysconfig as s; print(s.get_path("purelib") + "/*", s.get_path("stdlib") + "/ensurepip")')
COPY --from=setup /opt/venv /opt/venv
COPY --from=setup /repo /opt/pristine
