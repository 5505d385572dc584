# From the source root: docker build -f samples/cluster/Dockerfile -t shardc .
FROM debian:12 AS build
COPY . /source
WORKDIR /source
RUN apt-get update && apt-get install -y --no-install-recommends dpkg-dev file \
    && tools/build.sh && cpack --config build/CPackConfig.cmake -B /package

FROM debian:12-slim
COPY --from=build /package/shardc_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/shardc_*.deb \
    && rm -rf /tmp/shardc_*.deb /var/lib/apt/lists/*
USER 1000:1000
ENTRYPOINT ["shardc"]
