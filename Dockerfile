# An image of the binary that `cargo build --release` made: `docker build -t omega .`
# Plain processes run on the base's programs, so choose one that has what your jobs need.
ARG BASE=debian:stable-slim
FROM $BASE
COPY target/release/omega /usr/local/bin/omega
# This fails if the base's C library is older than the one that the binary was built with.
RUN ["omega", "--version"]
EXPOSE 7400
ENTRYPOINT ["omega"]
