// The real runtime at $REAL_RUNTIME, as if built with every backend. It prints how each one is
// set up, and then runs on the CPU, as a build does whose backend claims no node.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "onnxruntime_c_api.h"

static OrtApi table;
static OrtApiBase base;
static const OrtApi *real_table;
static OrtLoggingFunction verbose_env_log;

static OrtStatus *create_env(OrtLoggingFunction log, void *context, OrtLoggingLevel lowest,
                             const char *id, OrtEnv **env) {
  verbose_env_log = lowest == ORT_LOGGING_LEVEL_VERBOSE ? log : NULL;
  return real_table->CreateEnvWithCustomLogger(log, context, lowest, id, env);
}

static OrtStatus *create_session(const OrtEnv *env, const char *model,
                                 const OrtSessionOptions *options, OrtSession **session) {
  printf("opened %s\n", model);
  return real_table->CreateSession(env, model, options, session);
}

static OrtStatus *append(OrtSessionOptions *options, const char *name, const char *const *keys,
                         const char *const *values, size_t count) {
  if (getenv("NO_ADAPTER")) return table.CreateStatus(ORT_FAIL, "Failed to get a WebGPU adapter");
  printf("appended %s", name);
  for (size_t at = 0; at < count; at++) printf(" %s=%s", keys[at], values[at]);
  printf("\n");
  return NULL;
}

OrtStatus *OrtSessionOptionsAppendExecutionProvider_Nnapi(OrtSessionOptions *options,
                                                          uint32_t flags) {
  printf("appended NNAPI flags=%u\n", flags);
  if (verbose_env_log && getenv("NNAPI_DEVICES")) {
    verbose_env_log(NULL, ORT_LOGGING_LEVEL_VERBOSE, "onnxruntime", "", "", getenv("NNAPI_DEVICES"));
  }
  return NULL;
}

static OrtStatus *disable_telemetry(const OrtEnv *env) {
  printf("telemetry off, ORT_DISABLE_TELEMETRY=%s\n", getenv("ORT_DISABLE_TELEMETRY"));
  return NULL;
}

static const OrtApi *get_table(uint32_t version) { return &table; }

const OrtApiBase *OrtGetApiBase(void) {
  const OrtApiBase *(*real)(void) =
      dlsym(dlopen(getenv("REAL_RUNTIME"), RTLD_NOW), "OrtGetApiBase");
  real_table = real()->GetApi(ORT_API_VERSION);
  table = *real_table;
  table.CreateSession = create_session;
  table.CreateEnvWithCustomLogger = create_env;
  table.SessionOptionsAppendExecutionProvider = append;
  table.DisableTelemetryEvents = disable_telemetry;
  base = (OrtApiBase){get_table, real()->GetVersionString};
  return &base;
}
