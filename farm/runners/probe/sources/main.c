// farm_probe: runs a model on any release of ONNX Runtime, and reports each step as it goes.
#include <inttypes.h>
#include <stdlib.h>

#include "inference.h"
#include "opencl.h"
#include "report.h"

static void set_up(Work *work, Layer layer, Purpose purpose) {
  if (layer >= LAYER_LIBRARY) load_library(work->options);
  if (layer >= LAYER_ENV) create_env();
  work->session = create_session(work->options, purpose);
  if (purpose == SESSION_FIRST) work->data = read_data_sets(work->options, &work->session);
  bind_inputs(&work->data);
}

static void tear_down(Work *work, Layer layer) {
  release_session(&work->session);
  unbind_inputs(&work->data);
  if (layer >= LAYER_ENV) release_env();
  if (layer >= LAYER_LIBRARY) unload_library(work->options);
}

// The layers that are to be made again take turns. LAYERS if there is none.
static Layer next_layer(const Options *options, Layer last) {
  for (unsigned ahead = 1; ahead <= LAYERS; ahead++) {
    Layer layer = (Layer)((last + ahead) % LAYERS);
    if (options->recreate[layer]) return layer;
  }
  return LAYERS;
}

static void run_model(const Options *options) {
  if (!options->library || !options->model) refuse("The probe needs --library and --model.");
  // Releases with telemetry read this as they load.
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  Work work = {.options = options, .lock = PTHREAD_MUTEX_INITIALIZER};
  set_up(&work, LAYER_LIBRARY, SESSION_FIRST);
  if (options->check_outputs) compute_references(&work);
  warm_up(&work);
  for (Layer layer = next_layer(options, LAYER_LIBRARY);; layer = next_layer(options, layer)) {
    iterate(&work, layer == LAYERS ? INT64_MAX : options->recreate_every);
    if (is_finished(&work)) break;
    tear_down(&work, layer);
    set_up(&work, layer, SESSION_AGAIN);
  }
  tear_down(&work, options->recreate[LAYER_LIBRARY] ? LAYER_LIBRARY : LAYER_ENV);
  free_data_sets(&work.data);
  step("exit");
  report("done\t%" PRId64, work.started);
}

int main(int count, char **arguments) {
  Options options = parse_options(count, arguments);
  report_opencl(&options.opencl_libraries);
  if (options.model || !options.opencl_libraries.count) run_model(&options);
  free_options(&options);
  // Returning runs the destructors of a library that the linker would not unload.
  if (!options.recreate[LAYER_LIBRARY]) leave(0);
  return 0;
}
