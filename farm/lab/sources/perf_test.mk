# Builds the unmodified onnxruntime_perf_test against a released libonnxruntime.
# It runs in a scratch folder that holds src/ (ONNX Runtime), root/ (unpacked packages), gen/ and
# the library. Every path is relative, so the folder's own name may hold any character.

ORT := src/onnxruntime
LIB := root/usr/lib/x86_64-linux-gnu

SOURCES := $(wildcard $(ORT)/test/perftest/*.cc) $(ORT)/test/perftest/posix/utils.cc \
  $(addprefix $(ORT)/test/onnx/,TestCase.cc onnx_model_info.cc tensorprotoutils.cc) \
  $(addprefix $(ORT)/test/onnx/,heap_buffer.cc callback.cc pb_helper.cc) \
  $(addprefix $(ORT)/core/common/,status.cc helper.cc logging/logging.cc logging/capture.cc) \
  $(addprefix $(ORT)/core/platform/,path_lib.cc env.cc env_time.cc telemetry.cc) \
  $(addprefix $(ORT)/core/platform/posix/,env.cc env_time.cc stacktrace.cc) \
  $(ORT)/core/flatbuffers/flatbuffers_utils.cc \
  gen/onnx/onnx-ml.pb.cc gen/onnx/onnx-data.pb.cc gen/tml.pb.cc
OBJECTS := $(SOURCES:%.cc=obj/%.o)

# -g1 keeps what a symbolizer reads (lines and inlined calls) and compiles faster than -g.
FLAGS := -std=c++17 -O1 -g1 -pipe -w -ffunction-sections -fdata-sections \
  -DNDEBUG -DONNX_ML=1 -DONNX_NAMESPACE=onnx -DPLATFORM_POSIX -DEIGEN_MPL2_ONLY \
  -Igen -Isrc/include/onnxruntime -Isrc/include/onnxruntime/core/session \
  -I$(ORT) -I$(ORT)/test/onnx -I$(ORT)/test/util/include \
  -Iroot/usr/include -Iroot/usr/include/eigen3 -Iroot/usr/include/safeint

onnxruntime_perf_test: $(OBJECTS)
	@g++ -o $@ $^ libonnxruntime.so.1 -Wl,--gc-sections,--build-id=sha1,-rpath,'$$ORIGIN' \
	  -Wl,--start-group $(LIB)/libprotobuf.a $(LIB)/libre2.a $(wildcard $(LIB)/libabsl_*.a) \
	  -Wl,--end-group -pthread -ldl

obj/%.o: %.cc
	@mkdir -p $(@D)
	@g++ $(FLAGS) -ffile-prefix-map="$$PWD"=/onnxruntime_build -c $< -o $@
	@echo compiled $(words $(OBJECTS)) $<
