// A stand-in for NCCL, which moves device memory through MPI. It is compiled against NCCL's own
// header, and ends the process on a call that breaks NCCL's rules.
#include <cuda.h>
#include <mpi.h>
#include <nccl.h>

#include <cassert>
#include <climits>
#include <cstring>
#include <vector>

struct ncclComm {
  MPI_Comm mpi;
  int rank, size;
  // How many more looks find the last call in progress.
  long busy;
};

namespace {
struct Transfer {
  CUdeviceptr memory;
  std::vector<char> bytes;
  int peer;
  bool sends;
  ncclComm_t comm;
};
std::vector<Transfer> group;
bool in_group = false;
ncclComm_t stuck = nullptr;
// Messages of this size fail for their sender, and leave their receiver connecting for ever.
constexpr size_t REFUSED = 777;

ncclResult_t add(const void* memory, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                 cudaStream_t stream, bool sends) {
  assert(in_group && type == ncclUint8 && peer >= 0 && peer < comm->size && peer != comm->rank);
  assert(stream && cuStreamSynchronize(stream) == CUDA_SUCCESS);
  assert(!comm->busy);
  if (count == REFUSED) return sends ? ncclSystemError : (stuck = comm, ncclSuccess);
  group.push_back({CUdeviceptr(memory), std::vector<char>(count), peer, sends, comm});
  return ncclSuccess;
}
}  // namespace

const char* ncclGetErrorString(ncclResult_t) { return "the mock refuses"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  for (int i = 0; i < NCCL_UNIQUE_ID_BYTES; i++) id->internal[i] = char(i + 1);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank, ncclConfig_t* config) {
  ncclConfig_t usual = NCCL_CONFIG_INITIALIZER;
  assert(config->magic == usual.magic && config->size <= usual.size && !config->blocking);
  ncclUniqueId expected;
  CUcontext context = nullptr;
  ncclGetUniqueId(&expected);
  assert(!memcmp(&id, &expected, sizeof id));
  assert(cuCtxGetCurrent(&context) == CUDA_SUCCESS && context);
  // The first start fails on rank 1, and so never ends on the others.
  static int starts = 0;
  if (!starts++ && rank == 1) return ncclSystemError;
  *comm = new ncclComm{MPI_COMM_NULL, rank, size, starts == 1 ? LONG_MAX : 3};
  if (starts > 1) MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &(*comm)->mpi);
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  *error = comm->busy && --comm->busy ? ncclInProgress : ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  assert(!in_group);
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclSend(const void* from, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return add(from, count, type, peer, comm, stream, true);
}

ncclResult_t ncclRecv(void* to, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return add(to, count, type, peer, comm, stream, false);
}

ncclResult_t ncclGroupStart() {
  assert(!in_group);
  in_group = true;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  std::vector<MPI_Request> requests(group.size());
  for (size_t i = 0; i < group.size(); i++) {
    auto& [memory, bytes, peer, sends, comm] = group[i];
    if (sends) {
      assert(cuMemcpyDtoH(bytes.data(), memory, bytes.size()) == CUDA_SUCCESS);
      MPI_Isend(bytes.data(), bytes.size(), MPI_BYTE, peer, 0, comm->mpi, &requests[i]);
    } else {
      MPI_Irecv(bytes.data(), bytes.size(), MPI_BYTE, peer, 0, comm->mpi, &requests[i]);
    }
  }
  MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
  for (auto& it : group) {
    assert(it.sends || cuMemcpyHtoD(it.memory, it.bytes.data(), it.bytes.size()) == CUDA_SUCCESS);
  }
  assert(cuStreamSynchronize(nullptr) == CUDA_SUCCESS);
  for (auto& it : group) it.comm->busy = 3;
  if (stuck) stuck->busy = LONG_MAX;
  group.clear();
  in_group = false;
  return ncclInProgress;
}
