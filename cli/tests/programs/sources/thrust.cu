// Thrust asks for dependent launches in its merge sort, and reads its input as constant in a
// selection that overwrites it. With an argument, a copy overlaps its source, which is a bug.
#include <thrust/device_vector.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include "check.h"

constexpr int N = 20000, DISTINCT = 7001;

struct Before {
  __device__ bool operator()(int a, int b) const { return a < b; }
};

int main(int count, char**) {
  static int host[N];
  for (int i = 0; i < N; i++) host[i] = i * 13 % DISTINCT;
  thrust::device_vector<int> keys(host, host + N);
  thrust::stable_sort(keys.begin(), keys.end(), Before());
  IS(thrust::unique(keys.begin(), keys.end()) - keys.begin(), DISTINCT);
  thrust::copy(keys.begin(), keys.end(), host);
  for (int i = 0; i < DISTINCT; i++) IS(host[i], i);
  if (count > 1) thrust::copy(keys.begin() + 1, keys.end(), keys.begin());
  return verdict();
}
