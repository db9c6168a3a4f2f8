FROM python:3.12-slim AS build
RUN python -m venv /opt/sepset
COPY . /source
RUN /opt/sepset/bin/pip install --no-cache-dir --constraint /source/requirements.lock "/source[s3,labelled]"

FROM python:3.12-slim
RUN useradd --uid 10001 --create-home sepset && install -d -o sepset -m 700 /data /blobs
COPY --from=build /opt/sepset /opt/sepset
ENV PATH=/opt/sepset/bin:$PATH SEPSET_DATA=/data
USER sepset
# The cache stays writable: on another kind of processor, kernels are compiled again at first use.
RUN sepset compile
EXPOSE 7411
ENTRYPOINT ["sepset"]
CMD ["--help"]
