# Any image with Python 3.11 or later as python3, with its venv module. See docs/install.md.
# The default has the Debian and the Python of the end-to-end test's base.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS requirements
COPY pyproject.toml /
RUN python3 -c 'import tomllib; \
print(*tomllib.load(open("/pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
    >/requirements.txt

FROM ${BASE} AS dependencies
# Declared in this stage only, so that they stay out of the image's history.
ARG PIP_INDEX_URL
ARG PIP_CERT
ARG PIP_DEFAULT_TIMEOUT
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY requirements-dev.txt /constraints.txt
COPY --from=requirements /requirements.txt /
# The root is read-only at run time, so Python could not cache bytecode itself. Unchecked
# bytecode stays valid when a builder rewrites the files' times.
RUN python3 -m venv /tools \
 && /tools/bin/pip install --quiet --constraint /constraints.txt hatchling \
 && python3 -m venv --without-pip /opt/throttlewatch \
 && /tools/bin/pip --python /opt/throttlewatch/bin/python install --quiet --no-compile \
      --constraint /constraints.txt --requirement /requirements.txt \
 && python3 -m compileall -q -f -j 0 --invalidation-mode unchecked-hash /opt/throttlewatch/lib

FROM dependencies AS application
COPY pyproject.toml README.md LICENSE /source/
COPY exporter /source/exporter
RUN cd /source \
 && /tools/bin/hatchling build --target wheel \
 && /tools/bin/pip --python /opt/throttlewatch/bin/python install --quiet --no-compile \
      --no-index --no-deps --root /staged dist/*.whl \
 && python3 -m compileall -q -s /staged -p / --invalidation-mode unchecked-hash /staged

FROM ${BASE}
# The python images ship their standard library without bytecode.
RUN python3 -m compileall -q -x '/(tests?|lib2to3|site-packages)/' \
      "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=dependencies /opt/throttlewatch /opt/throttlewatch
ENV PATH=/opt/throttlewatch/bin:/usr/local/bin:/usr/bin:/bin \
    THROTTLEWATCH_WEB_LISTEN_ADDRESS=:19847
# Only one Python thread runs at a time, so a malloc arena for each would only keep more memory.
ENV MALLOC_ARENA_MAX=1
# Numeric, or the kubelet cannot verify runAsNonRoot.
USER 65534:65534
EXPOSE 19847
ENTRYPOINT ["throttlewatch"]
CMD ["serve"]
# Last, so that a change of the source replaces one small layer.
COPY --from=application /staged/opt/throttlewatch /opt/throttlewatch
