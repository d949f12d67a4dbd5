// A stand-in for NCCL, which moves device memory through MPI. It is compiled against NCCL's own
// header, and ends the process on a call that breaks NCCL's rules.
#include <cuda.h>
#include <mpi.h>
#include <nccl.h>

#include <cassert>
#include <cstring>
#include <vector>

struct ncclComm {
  MPI_Comm mpi;
  int rank, size;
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
// Messages of this size fail for their sender, and never reach their receiver.
constexpr size_t REFUSED = 777;

ncclResult_t add(const void* memory, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                 cudaStream_t stream, bool sends) {
  assert(in_group && type == ncclUint8 && peer >= 0 && peer < comm->size && peer != comm->rank);
  assert(stream && cuStreamSynchronize(stream) == CUDA_SUCCESS);
  if (count == REFUSED) return sends ? ncclSystemError : ncclSuccess;
  group.push_back({CUdeviceptr(memory), std::vector<char>(count), peer, sends, comm});
  return ncclSuccess;
}
}  // namespace

const char* ncclGetErrorString(ncclResult_t) { return "the mock refuses"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  for (int i = 0; i < NCCL_UNIQUE_ID_BYTES; i++) id->internal[i] = char(i + 1);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int size, ncclUniqueId id, int rank) {
  ncclUniqueId expected;
  CUcontext context = nullptr;
  ncclGetUniqueId(&expected);
  assert(!memcmp(&id, &expected, sizeof id));
  assert(cuCtxGetCurrent(&context) == CUDA_SUCCESS && context);
  *comm = new ncclComm{MPI_COMM_NULL, rank, size};
  MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &(*comm)->mpi);
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t* error) { return *error = ncclSuccess; }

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
  group.clear();
  in_group = false;
  return ncclSuccess;
}
