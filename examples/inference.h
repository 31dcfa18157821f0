// What the examples need to run model.onnx: image[1,3,64,64] -> mask[1,3,64,64], score[].
#pragma once

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <vector>

constexpr const char* kInputNames[] = {"image"};
constexpr const char* kOutputNames[] = {"mask", "score"};

inline Ort::Session OpenSession(const Ort::Env& env, const char* model) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  return Ort::Session(env, model, options);
}

inline Ort::Value GreyImage() {
  const int64_t shape[] = {1, 3, 64, 64};
  auto image = Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), shape, 4);
  std::fill_n(image.GetTensorMutableData<float>(), 3 * 64 * 64, 0.5f);
  return image;
}

inline std::vector<Ort::Value> Infer(Ort::Session& session) {
  Ort::Value image = GreyImage();
  return session.Run(Ort::RunOptions(), kInputNames, &image, 1, kOutputNames, 2);
}
