// Hopper's movements of data, in random forms and on random inputs. Each case prints a hash of its
// results, or the sum of blended texels, and `instructions.txt` has those of an H200. An argument names a
// file for the results themselves.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda.h>

#include <cuda/ptx>
#include <vector>

#include "check.h"

namespace cg = cooperative_groups;
namespace ptx = cuda::ptx;

FILE* results;

unsigned below(unsigned end) {
  static uint64_t state;
  return ((state = state * 6364136223846793005 + 1442695040888963407) >> 32) * end >> 32;
}

// Random words, which with `are_floats` are finite as numbers of any size.
struct Words {
  std::vector<unsigned> host;
  unsigned* device;
  Words(int count, bool are_floats = false) : host(count) {
    for (auto& it : host) it = are_floats ? below(~0u) & 0x87ff87ff | 0x38003800 : below(~0u);
    OK(cudaMalloc(&device, 4 * count));
    OK(cudaMemcpy(device, host.data(), 4 * count, cudaMemcpyDefault));
  }
  ~Words() { OK(cudaFree(device)); }
  void print(const char* name, int number) {
    OK(cudaMemcpy(host.data(), device, 4 * host.size(), cudaMemcpyDefault));
    unsigned hash = 0;
    float sum = 0;
    for (auto& it : host) hash = ((hash ^ it) * 0x9e3779b1) ^ hash >> 15, sum += (float&)it;
    strcmp(name, "blend") ? printf("%s %d %u\n", name, number, hash) : printf("%s %d %.3f\n", name, number, sum);
    if (results) fprintf(results, "%s %d %zu\n", name, number, host.size()), fwrite(host.data(), 4, host.size(), results);
  }
};

constexpr int TILE = 512;

__device__ unsigned shared_address(void* it) { return __cvta_generic_to_shared(it); }

// A block's tile, which starts as a copy of some words and ends in their place.
struct Tile {
  unsigned *own, *words;
  uint64_t* full;
  __device__ Tile(unsigned* all) : words(all + blockIdx.x * TILE) {
    __shared__ alignas(1024) unsigned tile[TILE];
    __shared__ uint64_t barrier;
    own = tile, full = &barrier;
    for (int i = threadIdx.x; i < TILE; i += blockDim.x) own[i] = words[i];
    if (threadIdx.x == 0) ptx::mbarrier_init(full, 1);
    ptx::fence_proxy_async(), cg::this_cluster().sync();
  }
  __device__ void await(unsigned bytes) {
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, full, bytes);
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, full, 0)) {}
  }
  __device__ ~Tile() {
    ptx::cp_async_bulk_commit_group(), ptx::cp_async_bulk_wait_group(ptx::n32_t<0>()), cg::this_cluster().sync();
    for (int i = threadIdx.x; i < TILE; i += blockDim.x) words[i] = own[i];
  }
};

enum { LOAD, STORE, ADD, MIN, MAX, INC, DEC, AND, OR, XOR };

template <int Rank>
__global__ void move_box(const __grid_constant__ CUtensorMap map, int4 start, int last, int action, int bytes, unsigned* words) {
  Tile tile(words);
  int all[] = {start.x, start.y, start.z, start.w, last};
  auto& corner = (const int(&)[Rank])all;
  auto reduce = [&](int which, auto op) {
    if (action == which) ptx::cp_reduce_async_bulk_tensor(ptx::space_global, ptx::space_shared, op, &map, corner, tile.own);
  };
  if (threadIdx.x != 0) return;
  if (action == LOAD) ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile.own, &map, corner, tile.full), tile.await(bytes);
  if (action == STORE) ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &map, corner, tile.own);
  reduce(ADD, ptx::op_add), reduce(MIN, ptx::op_min), reduce(MAX, ptx::op_max), reduce(INC, ptx::op_inc), reduce(DEC, ptx::op_dec);
  reduce(AND, ptx::op_and_op), reduce(OR, ptx::op_or_op), reduce(XOR, ptx::op_xor_op);
}

// Boxes that may reach over any edge of their tensor, with steps, swizzles and either filling.
void try_boxes() {
  // Each type's size, and the last action that it takes.
  int types[][2] = {{1, STORE}, {2, STORE}, {4, XOR}, {4, MAX}, {8, MAX}, {8, STORE}, {2, MAX}, {4, ADD}, {8, STORE}, {2, MAX}, {4, ADD}, {4, STORE}, {4, STORE}};
  for (int n = 0; n < 130; n++) {
    int type = n % 13, size = types[type][0], rank = 1 + below(5), swizzle = rank > 1 ? below(4) : 0;
    int action = type == 2 ? n / 13 : n / 13 % 2 ? 1 + n / 26 % types[type][1] : LOAD;
    int row = !swizzle ? 16 + 16 * below(3) : below(4) ? 16 << swizzle : 16 << below(swizzle), bytes = row, corner[5] = {};
    cuuint64_t sizes[5], pitches[5];
    cuuint32_t box[5], steps[5];
    box[0] = row / size, steps[0] = 1, sizes[0] = 1 + below(2 * box[0]), pitches[0] = (sizes[0] * size + 15) / 16 * 16;
    corner[0] = below(pitches[0] / 16) * (16 / size), corner[0] -= action == LOAD ? below(2) * (16 / size) : 0;
    for (int axis = 1; axis < rank; axis++) {
      int count = 1 + below(min(rank == 2 ? 12 : 3, 4 * TILE / (swizzle ? bytes / row * 16 << swizzle : bytes)));
      steps[axis] = 1 + below(4) / 3, box[axis] = count * steps[axis] - below(steps[axis]), bytes *= count;
      sizes[axis] = 1 + below(rank == 2 ? 12 : 3), pitches[axis] = pitches[axis - 1] * sizes[axis];
      corner[axis] = below(sizes[axis]) / 2, corner[axis] -= action == LOAD && count > 1 ? below(2) : 0;
    }
    Words tensor(pitches[rank - 1] / 4, action != LOAD), tile(TILE, action != LOAD);
    CUtensorMap map;
    OK(cuTensorMapEncodeTiled(&map, CUtensorMapDataType(type), rank, tensor.device, sizes, pitches, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                              CUtensorMapSwizzle(swizzle), CU_TENSOR_MAP_L2_PROMOTION_NONE, CUtensorMapFloatOOBfill(type > 5 && below(2))));
    decltype(&move_box<1>) kernels[] = {move_box<1>, move_box<2>, move_box<3>, move_box<4>, move_box<5>};
    kernels[rank - 1]<<<1, 32>>>(map, {corner[0], corner[1], corner[2], corner[3]}, corner[4], action, bytes, tile.device);
    (action == LOAD ? tile : tensor).print("box", n);
  }
}

// Each form takes the next 32 bytes.
#define TO_GLOBAL(form) \
  asm volatile("cp" form " [%0], [%1], 32;" ::"l"(global + at / 4), "r"(own + at) : "memory"); at += 32;
#define REDUCE(form) TO_GLOBAL(".reduce.async.bulk.global.shared::cta.bulk_group." form)
#define TO_PEER(form) \
  asm volatile("cp" form " [%0], [%1], 32, [%2];" ::"r"(peer + at), "r"(own + at + 1024), "r"(full) : "memory"); at += 32, bytes += 32;
#define REDUCE_IN_PEER(form) TO_PEER(".reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes." form)
#define SEND(form, values, size) \
  asm volatile(form " [%0], " values ", [%1];" ::"r"(peer + at), "r"(full), "r"(global[at / 4]), "r"(~global[at / 4]), "l"(wide) : "memory"); at += 32, bytes += size;
#define UPDATE(form, value, size) SEND("red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes." form, value, size)
#define PUT(form, values, size) SEND("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes." form, values, size)

__global__ void to_global(unsigned* words, unsigned* global) {
  Tile tile(words);
  unsigned own = shared_address(tile.own), at = 0;
  if (threadIdx.x != 0) return;
  TO_GLOBAL(".async.bulk.global.shared::cta.bulk_group")
  REDUCE("add.u32") REDUCE("add.s32") REDUCE("add.u64") REDUCE("add.f32") REDUCE("add.f64") REDUCE("add.noftz.f16") REDUCE("add.noftz.bf16")
  REDUCE("min.u32") REDUCE("min.s32") REDUCE("min.u64") REDUCE("min.s64") REDUCE("min.f16") REDUCE("min.bf16")
  REDUCE("max.u32") REDUCE("max.s32") REDUCE("max.u64") REDUCE("max.s64") REDUCE("max.f16") REDUCE("max.bf16")
  REDUCE("inc.u32") REDUCE("dec.u32") REDUCE("and.b32") REDUCE("or.b64") REDUCE("xor.b32")
}

__global__ void __cluster_dims__(2) to_peer(unsigned* words, const unsigned* global) {
  Tile tile(words);
  auto mapped = [](void* it) { return shared_address(cg::this_cluster().map_shared_rank(it, blockIdx.x ^ 1)); };
  unsigned own = shared_address(tile.own), peer = mapped(tile.own), full = mapped(tile.full), at = 32, bytes = 32;
  uint64_t wide = *(const uint64_t*)global;
  if (threadIdx.x != 0) return;
  if (blockIdx.x == 0) ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile.own, global, 32, tile.full, uint16_t(3));
  TO_PEER(".async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes")
  REDUCE_IN_PEER("add.u32") REDUCE_IN_PEER("add.u64") REDUCE_IN_PEER("min.s32") REDUCE_IN_PEER("max.u32") REDUCE_IN_PEER("inc.u32")
  REDUCE_IN_PEER("dec.u32") REDUCE_IN_PEER("and.b32") REDUCE_IN_PEER("or.b32") REDUCE_IN_PEER("xor.b32")
  UPDATE("add.s32", "%2", 4) UPDATE("add.u64", "%4", 8) UPDATE("min.u32", "%2", 4) UPDATE("max.s32", "%2", 4) UPDATE("inc.u32", "%2", 4)
  UPDATE("dec.u32", "%2", 4) UPDATE("and.b32", "%2", 4) UPDATE("or.b32", "%2", 4) UPDATE("xor.b32", "%2", 4)
  PUT("b32", "%2", 4) PUT("b64", "%4", 8) PUT("v2.b32", "{%2, %3}", 8) PUT("v4.b32", "{%2, %3, %3, %2}", 16) PUT("v2.b64", "{%4, %4}", 16)
  tile.await(bytes);
}

// One thread takes an `mbarrier` through its phases with random steps, and notes what it says.
__global__ void phases(unsigned* words) {
  __shared__ uint64_t barrier;
  unsigned at = shared_address(&barrier), count = 9, pending = count;
  ptx::mbarrier_init(&barrier, count);
  for (int i = 0; i < 64; i++) {
    unsigned step = words[i] % 5, number = 1 + words[i] / 5 % pending, said = 0;
    uint64_t state;
    if (step == 0 && number < pending) {
      asm volatile("mbarrier.arrive.noComplete.shared.b64 %0, [%2], %3; mbarrier.pending_count.b64 %1, %0;" : "=l"(state), "=r"(said) : "r"(at), "r"(number));
    } else if (step == 1 && count > 4) {
      asm volatile("mbarrier.arrive_drop.shared.b64 %0, [%1];" : "=l"(state) : "r"(at));
      number = 1, count--;
    } else if (step == 2) {
      asm volatile("mbarrier.expect_tx.shared.b64 [%0], 48;" ::"r"(at));
      state = ptx::mbarrier_arrive(&barrier, number), said = ptx::mbarrier_test_wait(&barrier, state);
      asm volatile("mbarrier.complete_tx.shared.b64 [%0], 48;" ::"r"(at));
    } else {
      state = ptx::mbarrier_arrive(&barrier, number);
    }
    pending = pending == number ? count : pending - number;
    words[i] = said << 2 | ptx::mbarrier_test_wait(&barrier, state) << 1 | ptx::mbarrier_test_wait_parity(&barrier, 0);
  }
  asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(at));
}

__device__ unsigned& own_word(unsigned* words) { return words[cg::this_grid().thread_rank()]; }

__device__ void mix(unsigned& word, std::initializer_list<unsigned> all) {
  for (unsigned it : all) word = word * 31 + it;
}

__global__ void __cluster_dims__(2, 1, 2) ranks(unsigned* words) {
  __shared__ int place;
  auto cluster = cg::this_cluster();
  dim3 within = cluster.block_index(), which = cg::this_grid().cluster_index();
  mix(own_word(words), {cluster.block_rank(), within.x, within.z, which.x, which.y, unsigned(cg::this_grid().num_clusters()),
                        cluster.query_shared_rank(cluster.map_shared_rank(&place, own_word(words) % 4))});
}

__global__ void tiles_of_64(unsigned* words) {
  auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  unsigned value = own_word(words);
  mix(own_word(words), {tile.shfl(value, 37), cg::reduce(tile, value, cg::plus<unsigned>()), cg::inclusive_scan(tile, value), unsigned(tile.any(value % 64 == 0))});
}

__global__ void elect(unsigned* words) {
  unsigned mask = __shfl_sync(~0u, own_word(words), 0), leader = 0, is_elected = 0;
  if (mask >> threadIdx.x % 32 & 1) asm volatile("{ .reg .pred p; elect.sync %0|p, %2; selp.u32 %1, 1, 0, p; }" : "=r"(leader), "=r"(is_elected) : "r"(mask));
  mix(own_word(words), {leader, is_elected});
}

// One warpgroup hands registers to the other.
__global__ void __launch_bounds__(256, 2) registers(unsigned* words) {
  if (threadIdx.x < 128) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
  else asm volatile("setmaxnreg.inc.sync.aligned.u32 216;");
  mix(own_word(words), {threadIdx.x});
}

// The kernel changes a tensor map, and then loads a box with it.
__global__ void replace(const __grid_constant__ CUtensorMap first, CUtensorMap* map, unsigned* tensor, unsigned* words) {
  __shared__ CUtensorMap draft;
  Tile tile(words);
  if (threadIdx.x == 0) {
    auto in = ptx::space_shared;
    draft = first;
    ptx::tensormap_replace_global_address(in, &draft, tensor), ptx::tensormap_replace_rank(in, &draft, 1);
    ptx::tensormap_replace_global_dim(in, &draft, ptx::n32_t<0>(), 21), ptx::tensormap_replace_global_dim(in, &draft, ptx::n32_t<1>(), 9);
    ptx::tensormap_replace_box_dim(in, &draft, ptx::n32_t<0>(), 32), ptx::tensormap_replace_box_dim(in, &draft, ptx::n32_t<1>(), 12);
    ptx::tensormap_replace_global_stride(in, &draft, ptx::n32_t<0>(), uint64_t(48)), ptx::tensormap_replace_element_size(in, &draft, ptx::n32_t<1>(), 2);
    ptx::tensormap_replace_elemtype(in, &draft, ptx::n32_t<10>()), ptx::tensormap_replace_swizzle_mode(in, &draft, ptx::n32_t<2>());
    ptx::tensormap_replace_fill_mode(in, &draft, ptx::n32_t<1>());
  }
  __syncwarp();
  ptx::tensormap_cp_fenceproxy(ptx::sem_release, ptx::scope_gpu, map, &draft, ptx::n32_t<128>());
  if (threadIdx.x != 0) return;
  ptx::fence_proxy_tensormap_generic(ptx::sem_acquire, ptx::scope_gpu, map, ptx::n32_t<128>());
  ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile.own, map, {0, 1}, tile.full), tile.await(6 * 64);
}

void try_the_rest() {
  Words tiles(2 * TILE, true), global(TILE, true), steps(64), values(16 * 128), map(32);
  to_global<<<1, 32>>>(tiles.device, global.device), global.print("to_global", 0);
  to_peer<<<2, 32>>>(tiles.device, global.device), tiles.print("to_peer", 0);
  phases<<<1, 1>>>(steps.device), steps.print("phases", 0);
  CUtensorMap first;
  cuuint64_t size = 16;
  cuuint32_t box = 16, step = 1;
  OK(cuTensorMapEncodeTiled(&first, CU_TENSOR_MAP_DATA_TYPE_UINT8, 1, map.device, &size, &size, &box, &step, {}, {}, {}, {}));
  replace<<<1, 32>>>(first, (CUtensorMap*)map.device, global.device, tiles.device), tiles.print("replace", 0);
  ranks<<<dim3(4, 2, 2), 128>>>(values.device), values.print("ranks", 0);
  registers<<<1, 256>>>(values.device), values.print("registers", 0);
  tiles_of_64<<<2, 256>>>(values.device), values.print("tiles_of_64", 0);
  elect<<<2, 256>>>(values.device), values.print("elect", 0);
}

// Each thread turns four random words into coordinates in and around an image, and those into a texel.
__global__ void fetch(cudaTextureObject_t image, int shape, float3 scale, int channels, uint4* words) {
  uint4 own = words[threadIdx.x];
  auto near = [](unsigned word, float size) { return (int(word % 2048) - 512) / 1024.0f * size; };
  float x = near(own.x, scale.x), y = near(own.y, scale.y), z = near(own.z, scale.z);
  float4 it = shape == 0   ? tex1D<float4>(image, x)
              : shape == 1 ? tex2D<float4>(image, x, y)
              : shape == 2 ? tex3D<float4>(image, x, y, z)
              : shape == 3 ? tex1DLayered<float4>(image, x, own.w % 4)
                           : tex2DLayered<float4>(image, x, y, own.w % 4);
  ((float4*)words)[threadIdx.x] = {it.x, channels > 1 ? it.y : 0, channels > 2 ? it.z : 0, channels > 2 ? it.w : 0};
}

// One thread writes and reads words in and around an image.
template <cudaSurfaceBoundaryMode Edge>
__global__ void touch(cudaSurfaceObject_t image, int shape, uint4* words) {
  for (uint4* it = words; it < words + 32; it++) {
    int x = 4 * (it->x % 8) - 4, y = it->y % 6 - 1, z = it->z % 5 - 1, layer = it->z % 3;
    if (it->w % 2 && shape == 0) surf1Dwrite(it->w, image, x, Edge);
    if (it->w % 2 && shape == 1) surf2Dwrite(it->w, image, x, y, Edge);
    if (it->w % 2 && shape == 2) surf3Dwrite(it->w, image, x, y, z, Edge);
    if (it->w % 2 && shape == 3) surf1DLayeredwrite(it->w, image, x, layer, Edge);
    if (it->w % 2 && shape == 4) surf2DLayeredwrite(it->w, image, x, y, layer, Edge);
    if (it->w % 2) continue;
    it->w = shape == 0   ? surf1Dread<unsigned>(image, x, Edge)
            : shape == 1 ? surf2Dread<unsigned>(image, x, y, Edge)
            : shape == 2 ? surf3Dread<unsigned>(image, x, y, z, Edge)
            : shape == 3 ? surf1DLayeredread<unsigned>(image, x, layer, Edge)
                         : surf2DLayeredread<unsigned>(image, x, y, layer, Edge);
  }
}

void try_images() {
  // The bits and the kind of a channel. Integers are read as fractions.
  int formats[][2] = {{32, 2}, {16, 2}, {8, 1}, {8, 0}, {16, 1}, {16, 0}};
  for (int n = 0; n < 70; n++) {
    int shape = n % 5, is_surface = n >= 60, bits = formats[n / 5 % 6][0], channels = is_surface ? 1 : 1 << below(3);
    if (is_surface) bits = 32;
    auto kind = cudaChannelFormatKind(is_surface ? 1 : formats[n / 5 % 6][1]);
    cudaChannelFormatDesc format = {bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0, channels > 2 ? bits : 0, kind};
    size_t width = 2 + below(5), height = shape % 3 ? 4 : 0, depth = shape > 1 ? 3 : 0, pitch = width * channels * bits / 8;
    Words texels(6 * 4 * 3 * 4, kind == 2), words(128);
    cudaResourceDesc resource = {};
    OK(cudaMalloc3DArray(&resource.res.array.array, &format, {width, height, depth}, cudaArraySurfaceLoadStore | (shape > 2) * cudaArrayLayered));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = {texels.host.data(), pitch, width, height + !height}, copy.dstArray = resource.res.array.array;
    copy.extent = {width, height + !height, depth + !depth}, copy.kind = cudaMemcpyDefault;
    OK(cudaMemcpy3D(&copy));
    unsigned long long image;
    if (is_surface) {
      OK(cudaCreateSurfaceObject(&image, &resource));
      (n < 65 ? touch<cudaBoundaryModeClamp> : touch<cudaBoundaryModeZero>)<<<1, 1>>>(image, shape, (uint4*)words.device);
    } else {
      cudaTextureDesc options = {{}, cudaTextureFilterMode(n / 30), cudaTextureReadMode(kind != 2)};
      for (auto& it : options.addressMode) it = cudaTextureAddressMode(below(4));
      options.normalizedCoords = below(2);
      OK(cudaCreateTextureObject(&image, &resource, &options, nullptr));
      fetch<<<1, 32>>>(image, shape, options.normalizedCoords ? float3{1, 1, 1} : float3{float(width), 4, 3}, channels, (uint4*)words.device);
    }
    words.print(is_surface ? "surface" : n < 30 ? "texel" : "blend", n);
    OK(is_surface ? cudaDestroySurfaceObject(image) : cudaDestroyTextureObject(image));
    OK(cudaFreeArray(resource.res.array.array));
  }
}

int main(int count, char** arguments) {
  if (count > 1) results = fopen(arguments[1], "wb");
  try_images(), try_boxes(), try_the_rest();
  return verdict();
}
