// The driver, as a program that loads PTX uses it. With an argument, it forgets one wait.
#include <cuda.h>

#include "check.h"

const char* PTX = R"(
.version 8.0
.target sm_80
.address_size 64
.global .u32 step = 2;
.visible .entry add(.param .u64 to) {
  .reg .b32 %r<3>;
  .reg .b64 %rd<2>;
  ld.param.u64 %rd0, [to];
  mov.u32 %r0, %tid.x;
  mad.wide.u32 %rd1, %r0, 4, %rd0;
  ld.global.u32 %r1, [%rd1];
  ld.global.u32 %r2, [step];
  add.u32 %r1, %r1, %r2;
  st.global.u32 [%rd1], %r1;
  ret;
})";

int main(int count, char**) {
  CUdevice device;
  CUcontext context;
  CUmodule module;
  CUfunction add;
  CUstream stream;
  CUdeviceptr x, step;
  unsigned host[32], three = 3;
  size_t bytes;
  IS(cuDeviceGet(&device, 0), CUDA_ERROR_NOT_INITIALIZED);
  OK(cuInit(0));
  OK(cuDeviceGet(&device, 0));
  IS(cuMemAlloc(&x, sizeof host), CUDA_ERROR_INVALID_CONTEXT);
  OK(cuCtxCreate(&context, nullptr, 0, device));
  IS(cuModuleLoadData(&module, ".version 8.0 nonsense"), CUDA_ERROR_INVALID_PTX);
  OK(cuModuleLoadData(&module, PTX));
  IS(cuModuleGetFunction(&add, module, "subtract"), CUDA_ERROR_NOT_FOUND);
  OK(cuModuleGetFunction(&add, module, "add"));
  OK(cuModuleGetGlobal(&step, &bytes, module, "step"));
  OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  OK(cuMemAlloc(&x, sizeof host));
  OK(cuMemsetD32Async(x, 1000, 32, stream));

  void* arguments[] = {&x};
  OK(cuLaunchKernel(add, 1, 1, 1, 32, 1, 1, 0, stream, arguments, nullptr));
  OK(cuMemcpyHtoDAsync(step, &three, bytes, stream));
  size_t size = sizeof x;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_BUFFER_POINTER, &x, CU_LAUNCH_PARAM_END};
  decltype(cuLaunchKernel)* launch;
  OK(cuGetProcAddress("cuLaunchKernel", (void**)&launch, 13000, 0, nullptr));
  OK(launch(add, 1, 1, 1, 16, 1, 1, 0, stream, nullptr, extra));
  if (count == 1) OK(cuStreamSynchronize(stream));
  OK(cuMemcpyDtoH(host, x, sizeof host));
  IS(host[0] * 10000 + host[31], 10051002);
  OK(cuModuleUnload(module));
  OK(cuCtxDestroy(context));
  return verdict();
}
