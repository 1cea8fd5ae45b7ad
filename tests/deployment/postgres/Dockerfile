# Stands in for PostgreSQL's own image, with Debian's packages.
ARG DEBIAN_IMAGE
FROM ${DEBIAN_IMAGE}
RUN groupmod --non-unique --gid 999 postgres && usermod --non-unique --uid 999 postgres
ENV PATH=/usr/lib/postgresql/15/bin:/usr/bin:/bin
COPY start /
STOPSIGNAL SIGINT
ENTRYPOINT ["/start"]
