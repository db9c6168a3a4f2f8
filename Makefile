PYTHON ?= python3
BIN := .venv/bin
# An older generator, because generated code refuses a runtime older than itself.
PROTOC := $(BIN)/uv tool run --quiet --python $(BIN)/python --from grpcio-tools==1.71.2 --with mypy-protobuf==3.6.0 \
	python -m grpc_tools.protoc -I proto
generate = $(PROTOC) --python_out=$(1) --mypy_out=quiet:$(1) proto/sepset/v1/*.proto && \
	$(PROTOC) --grpc_python_out=$(1) --mypy_grpc_out=quiet:$(1) proto/sepset/v1/service.proto

.PHONY: proto
proto:
	$(call generate,client)
