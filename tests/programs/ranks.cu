// Two ranks pass device buffers to MPI. It prints each check that fails. With an argument, it sends too early.
#include <mpi.h>

#include <cstdio>
#include <vector>

using Numbers = std::vector<int>;

__global__ void count_from(int *data, int first) { data[threadIdx.x] = first + threadIdx.x; }

int *counting(int first, int count) {
    int *data = nullptr;
    cudaMalloc(&data, count * sizeof(int));
    count_from<<<1, count>>>(data, first);
    cudaDeviceSynchronize();
    return data;
}

void check(const char *what, const int *data, const Numbers &expected) {
    Numbers got(expected.size());
    cudaMemcpy(got.data(), data, got.size() * sizeof(int), cudaMemcpyDeviceToHost);
    if (got != expected) std::printf("%s is wrong\n", what);
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    const MPI_Comm world = MPI_COMM_WORLD;
    int rank = 0;
    MPI_Comm_rank(world, &rank);
    const int peer = 1 - rank, theirs = 100 * peer;
    int *own = counting(100 * rank, 6);

    int *in = counting(-6, 6);
    if (count > 1) count_from<<<1, 6>>>(own, 100 * rank);
    MPI_Sendrecv(own, 2, MPI_INT, peer, 0, in, 6, MPI_INT, peer, 0, world, MPI_STATUS_IGNORE);
    check("a short message", in, {theirs, theirs + 1, -4, -3, -2, -1});

    MPI_Datatype every_other;
    MPI_Type_vector(3, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Request requests[4];
    MPI_Irecv(in, 1, every_other, peer, 1, world, &requests[0]);
    MPI_Irecv(in + 1, 1, every_other, peer, 2, world, &requests[1]);
    MPI_Isend(own, 3, MPI_INT, peer, 1, world, &requests[2]);
    MPI_Isend(own + 1, 1, every_other, peer, 2, world, &requests[3]);
    for (int left = 4, index; left > 0; left--) MPI_Waitany(4, requests, &index, MPI_STATUS_IGNORE);
    check("interleaved types", in, {theirs, theirs + 1, theirs + 1, theirs + 3, theirs + 2, theirs + 5});

    MPI_Send_init(own, 1, MPI_INT, peer, 3, world, &requests[0]);
    MPI_Recv_init(own + 1, 1, MPI_INT, peer, 3, world, &requests[1]);
    for (int round = 0; round < 2; round++) {
        count_from<<<1, 1>>>(own, 10 * round + rank);
        cudaDeviceSynchronize();
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        check("a persistent request", own + 1, {10 * round + peer});
    }

    own = counting(100 * rank, 4);
    MPI_Alltoall(own, 2, MPI_INT, in, 2, MPI_INT, world);
    check("alltoall", in, {2 * rank, 2 * rank + 1, 100 + 2 * rank, 101 + 2 * rank});
    const int counts[] = {1, 1}, places[] = {3, 0};
    MPI_Gatherv(own + 1, 1, MPI_INT, in, counts, places, MPI_INT, 0, world);
    if (rank == 0) check("gatherv", in, {101, 1, 100, 1});
    MPI_Scatter(own, 2, MPI_INT, in, 2, MPI_INT, 1, world);
    check("scatter", in, {100 + 2 * rank, 101 + 2 * rank});
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, own, 2, MPI_INT, world);
    check("allgather in place", own, {0, 1, 102, 103});
    MPI_Iallreduce(MPI_IN_PLACE, own, 4, MPI_INT, MPI_SUM, world, &requests[2]);
    MPI_Wait(&requests[2], MPI_STATUS_IGNORE);
    check("allreduce in place", own, {0, 2, 204, 206});
    MPI_Bcast(in, 2, MPI_INT, 1, world);
    check("bcast", in, {102, 103});
    if (rank == 0) std::puts("done");
    MPI_Finalize();
}
