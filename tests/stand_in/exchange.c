// PyTorch's own DLPack exchange API, but with its host tensors on a stand-in driver's device.
#include "../../native/exchange.h"

static const Exchange *real;
static int32_t device_type;
int32_t exchange_ordinal;
void *exchange_stream;

static int describe(void *array, Tensor *tensor) {
  int status = real->describe(array, tensor);
  tensor->device_type = device_type;
  tensor->device_id = exchange_ordinal;
  return status;
}

static int current_stream(int32_t type, int32_t ordinal, void **stream) {
  *stream = exchange_stream;
  return type != device_type || ordinal != exchange_ordinal;
}

const Exchange *exchange_around(const Exchange *pytorchs, int32_t type) {
  static Exchange ours;
  real = pytorchs;
  device_type = type;
  ours = *real;
  ours.describe = describe;
  ours.current_stream = current_stream;
  return &ours;
}
