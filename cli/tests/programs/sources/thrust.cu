// Thrust asks for dependent launches in its merge sort, and its selections overwrite their input.
// An argument names a call whose ranges overlap, which is a bug.
#include <thrust/device_vector.h>
#include <thrust/remove.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <string>

#include "check.h"

constexpr int N = 20000, DISTINCT = 7001;

struct Before {
  __device__ bool operator()(int a, int b) const { return a < b; }
};

int main(int count, char** arguments) {
  static int host[N];
  for (int i = 0; i < N; i++) host[i] = i * 13 % DISTINCT;
  thrust::device_vector<int> keys(host, host + N);
  auto first = keys.begin();
  thrust::stable_sort(first, keys.end(), Before());
  for (int length : {N, DISTINCT}) IS(thrust::unique(first, first + length) - first, DISTINCT);
  IS(thrust::remove(first, first + DISTINCT, 0) - first, DISTINCT - 1);
  thrust::copy(first, keys.end(), host);
  for (int i = 1; i < DISTINCT; i++) IS(host[i - 1], i);

  std::string bug = count > 1 ? arguments[1] : "";
  if (bug == "copy") thrust::copy(first + 1, keys.end(), first);
  if (bug == "scan") thrust::inclusive_scan(first, keys.end() - 1, first + 1);
  return verdict();
}
