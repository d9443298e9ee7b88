# docker build -t tare . && docker run --rm --gpus all tare demo

ARG CUDA_VERSION=13.0.1

FROM nvidia/cuda:${CUDA_VERSION}-devel-ubuntu24.04 AS build
WORKDIR /tare
COPY scripts/install-packages scripts/python-requirements.txt scripts/
RUN scripts/install-packages --dist && scripts/install-packages --python
COPY . .
# Without a value, every supported GPU that this version of CUDA knows.
ARG CUDAARCHS
# Arrow, which the .deb lacks, comes out of the pyarrow wheel.
RUN make dist CMAKE_FLAGS="-DBUILD_SHARED_LIBS=ON -DTARE_ARROW=on \
      -DPython_EXECUTABLE=/tare/build/python-tools/bin/python" \
    && cmake --install build/package --component arrow --prefix /arrow \
    && install -D -t /arrow/share/doc/tare/arrow \
       build/python-tools/lib/*/site-packages/pyarrow-*/licenses/*
# ccache has the library's objects. The package's program, which lacks MPI, gives way to the .deb's.
RUN python3 -m venv /opt/tare \
    && scripts/with-options-of build/package \
       /opt/tare/bin/pip install --no-cache-dir ".[implicit,sklearn]" pandas==3.1.2 \
    && rm /opt/tare/bin/tare

# This image has cuBLAS and NCCL, which Tare loads on first use. The .deb asks for the rest.
FROM nvidia/cuda:${CUDA_VERSION}-runtime-ubuntu24.04
# Ubuntu withdraws a version when it updates a package, so a pin would soon break the build.
# hadolint ignore=DL3008
RUN --mount=type=bind,from=build,source=/tare/build/dist,target=/dist \
    apt-get update \
    && DEBIAN_FRONTEND=noninteractive \
       apt-get install -y --no-install-recommends /dist/tare_*.deb openmpi-bin python3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /data tare
COPY --from=build /arrow /usr
COPY --from=build /opt/tare /opt/tare
ENV PATH=/opt/tare/bin:$PATH
USER 10001
WORKDIR /data
RUN ["tare", "demo", "--device", "cpu"]
ENTRYPOINT ["tare"]
CMD ["--help"]
