// NVIDIA's driver and runtime for one sm_90 device, as far as launchers call them. Every call
// succeeds and does nothing, so that only the launchers cost.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#define IDLE(name) int name(void) { return 0; }
#define GIVES(name, type, value) int name(type *result) { *result = value; return 0; }

IDLE(cuInit) IDLE(cuLaunchKernel) IDLE(cuLaunchKernelEx) IDLE(cuModuleUnload) IDLE(cuGetErrorString)
IDLE(cuCtxSetCurrent) IDLE(cuCtxGetLimit) IDLE(cuCtxSetLimit) IDLE(cuStreamIsCapturing)
IDLE(cuFuncSetAttribute) IDLE(cuFuncSetCacheConfig) IDLE(cuPointerGetAttribute) IDLE(cuPointerGetAttributes)
GIVES(cuDriverGetVersion, int, 13000) GIVES(cuDeviceGetCount, int, 1) GIVES(cuDeviceGetName, char, 0)
GIVES(cuDeviceGet, int, 0) GIVES(cuCtxGetDevice, int, 0)
GIVES(cuDevicePrimaryCtxRetain, intptr_t, 1) GIVES(cuCtxGetCurrent, intptr_t, 1)
GIVES(cuModuleLoadData, intptr_t, 1) GIVES(cuModuleGetFunction, intptr_t, 1)
GIVES(cuFuncGetAttribute, int, 1024)

int cuDeviceGetAttribute(int *value, int attribute) {
  enum { WARP_SIZE = 10, MAJOR = 75, MINOR };
  *value = attribute == WARP_SIZE ? 32 : attribute == MAJOR ? 9 : attribute == MINOR ? 0 : 65535;
  return 0;
}

int cuGetProcAddress_v2(const char *name, void **address) {
  void *self = dlopen("libcuda.so.1", RTLD_NOW);
  *address = strcmp(name, "cuGetProcAddress") ? dlsym(self, name) : cuGetProcAddress_v2;
  return 0;
}

// What nvcc makes of <<<...>>>.
IDLE(__cudaRegisterFatBinary) IDLE(__cudaRegisterFatBinaryEnd) IDLE(__cudaUnregisterFatBinary)
IDLE(__cudaRegisterFunction) IDLE(__cudaInitModule) IDLE(__cudaGetKernel)
IDLE(__cudaPushCallConfiguration) IDLE(__cudaPopCallConfiguration)
IDLE(__cudaLaunchKernel) IDLE(cudaLaunchKernel)
