// The MPI functions that take buffers or complete requests. Numbers are the places of their arguments, from 0.
// Each is defined under its profiling name too, which is the one that Open MPI's Fortran library calls.
#include <cstdio>
#include <cstdlib>

#include "mpi_staging.h"

namespace mpi_staging {
namespace {

constexpr int MOST_ARGUMENTS = 12;
#define MPI_PARAMETERS Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l

constexpr int NOWHERE = -1;

class MpiCall {
   public:
    const char *name;
    void *function;
    Word at[MOST_ARGUMENTS];
    Buffers buffers{};
    std::vector<char> own_statuses{};
    int status_place = NOWHERE;

    int number(int place) const { return int(at[place]); }
    const int *numbers(int place) const { return reinterpret_cast<const int *>(at[place]); }
    int rank(int communicator) const { return ask("PMPI_Comm_rank", communicator); }
    int ranks(int communicator) const { return ask("PMPI_Comm_size", communicator); }
    bool is_root(int root) const { return number(root) == rank(root + 1); }
    bool has_device_buffer(int place) const { return is_on_device(at[place]); }

    // Open MPI's MPI_IN_PLACE is 1 and MPICH's is -1.
    bool is_in_place() const { return at[0] == 1 || at[0] == -1; }

    // For a buffer that is followed by its count and its type.
    Parts elements(int buffer) const { return {{0, number(buffer + 1), at[buffer + 2]}}; }

    // The same for each rank, one after another.
    Parts blocks(int buffer, int communicator) const {
        const Word count = number(buffer + 1);
        const Word type = at[buffer + 2];
        Parts parts;
        for (int peer = 0; peer < ranks(communicator); peer++)
            parts.push_back({peer * count * extent_of(type), count, type});
        return parts;
    }

    // For a buffer that is followed by counts, displacements and a type.
    Parts varying_blocks(int buffer, int communicator) const {
        const Word type = at[buffer + 3];
        Parts parts;
        for (int peer = 0; peer < ranks(communicator); peer++) {
            parts.push_back({numbers(buffer + 2)[peer] * extent_of(type), numbers(buffer + 1)[peer], type});
        }
        return parts;
    }

    // For a buffer that is followed by counts, displacements in bytes and types.
    Parts mixed_blocks(int buffer, int communicator) const {
        Parts parts;
        for (int peer = 0; peer < ranks(communicator); peer++) {
            parts.push_back({numbers(buffer + 2)[peer], numbers(buffer + 1)[peer], handle_at(at[buffer + 3], peer)});
        }
        return parts;
    }

    // Replaces a buffer by a copy on the host, if it is on the device.
    void stage(int buffer, const Parts &read, const Parts &written, bool is_for_message = false) {
        if (!has_device_buffer(buffer)) return;
        buffers.push_back(std::make_shared<Buffer>(at[buffer], read, written, is_for_message));
        at[buffer] = buffers.back()->host_address();
    }

    // A status tells the length of a message, so we need it even where the program ignores it.
    void keep_statuses(int place, int count) {
        status_place = place;
        const bool is_ignored = at[place] == 0 || at[place] == 1;
        if (!is_ignored || count <= 0) return;
        own_statuses.resize(count * status_bytes());
        at[place] = Word(own_statuses.data());
    }

    Word status_at(int index) const { return status_place == NOWHERE ? 0 : at[status_place] + index * status_bytes(); }

    // Groups of an intercommunicator differ in size, and name their root in another way.
    void require_one_group(int communicator, int send, int receive) const {
        if (ask("PMPI_Comm_test_inter", communicator))
            refuse_device_buffers({send, receive}, " on an intercommunicator");
    }

    void refuse_device_buffers(std::initializer_list<int> places, const char *how = "") const {
        for (const int place : places) {
            if (!has_device_buffer(place)) continue;
            std::fprintf(stderr, "warpsight does not support a device buffer in %s%s\n", name, how);
            std::exit(EXIT_FAILURE);
        }
    }

    int pass_on() const {
        const auto next = reinterpret_cast<int (*)(MPI_PARAMETERS)>(function);
        return next(at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8], at[9], at[10], at[11]);
    }

    int run_blocking(int statuses) {
        if (statuses != NOWHERE && !buffers.empty()) keep_statuses(statuses, 1);
        for (const auto &buffer : buffers) buffer->fetch();
        const int status = pass_on();
        for (const auto &buffer : buffers) buffer->deliver(status_at(0));
        return status;
    }

    int run_with_request(int request, bool is_persistent) const {
        if (!is_persistent) {
            for (const auto &buffer : buffers) buffer->fetch();
        }
        const int status = pass_on();
        if (status == 0 && !buffers.empty()) remember(handle_at(at[request], 0), buffers, is_persistent);
        return status;
    }

   private:
    int ask(const char *question, int communicator) const {
        int answer = 0;
        call_library(question, at[communicator], &answer);
        return answer;
    }
};

using Layout = Parts (MpiCall::*)(int buffer, int communicator) const;

// The rank follows the type. MPI_PROC_NULL is negative, and MPI does not look at the buffer then.
void stage_send(MpiCall &call) {
    if (call.number(3) >= 0) call.stage(0, call.elements(0), {});
}

template <int Buffer>
void stage_source(MpiCall &call) {
    call.stage(Buffer, call.elements(Buffer), {});
}

template <int Buffer>
void stage_receive(MpiCall &call) {
    call.stage(Buffer, {}, call.elements(Buffer), true);
}

void stage_exchange(MpiCall &call) {
    stage_send(call);
    stage_receive<5>(call);
}

void stage_replacement(MpiCall &call) { call.stage(0, call.elements(0), call.elements(0), true); }

void stage_broadcast(MpiCall &call) {
    call.require_one_group(4, 0, 0);
    if (call.is_root(3)) return stage_source<0>(call);
    call.stage(0, {}, call.elements(0));
}

// With MPI_IN_PLACE, the input is in the receive buffer.
void stage_reduction(MpiCall &call, Word inputs, Word results) {
    const Parts input{{0, inputs, call.at[3]}};
    if (results > 0 || call.is_in_place())
        call.stage(1, call.is_in_place() ? input : Parts{}, {{0, results, call.at[3]}});
    call.stage(0, input, {});
}

void stage_allreduce(MpiCall &call) { stage_reduction(call, call.number(2), call.number(2)); }
void stage_exscan(MpiCall &call) { stage_reduction(call, call.number(2), call.rank(5) > 0 ? call.number(2) : 0); }

void stage_reduce(MpiCall &call) {
    call.require_one_group(6, 0, 1);
    stage_reduction(call, call.number(2), call.is_root(5) ? call.number(2) : 0);
}

void stage_reduce_scatter_block(MpiCall &call) {
    call.require_one_group(5, 0, 1);
    stage_reduction(call, Word(call.number(2)) * call.ranks(5), call.number(2));
}

void stage_reduce_scatter(MpiCall &call) {
    call.require_one_group(5, 0, 1);
    Word total = 0;
    for (int peer = 0; peer < call.ranks(5); peer++) total += call.numbers(2)[peer];
    stage_reduction(call, total, call.numbers(2)[call.rank(5)]);
}

// With MPI_IN_PLACE, a rank's own block is already in the receive buffer.
template <Layout layout, int Communicator, bool HasRoot>
void stage_gather(MpiCall &call) {
    call.require_one_group(Communicator, 0, 3);
    const bool receives = !HasRoot || call.is_root(Communicator - 1);
    if (receives && call.has_device_buffer(3)) {
        const Parts blocks = (call.*layout)(3, Communicator);
        call.stage(3, call.is_in_place() ? Parts{blocks[call.rank(Communicator)]} : Parts{}, blocks);
    }
    stage_source<0>(call);
}

template <Layout layout, int Receive>
void stage_scatter(MpiCall &call) {
    call.require_one_group(Receive + 4, 0, Receive);
    if (call.is_root(Receive + 3) && call.has_device_buffer(0)) call.stage(0, (call.*layout)(0, Receive + 4), {});
    call.stage(Receive, {}, call.elements(Receive));
}

template <Layout layout, int Receive>
void stage_alltoall(MpiCall &call) {
    const int communicator = 2 * Receive;
    call.require_one_group(communicator, 0, Receive);
    if (call.has_device_buffer(Receive)) {
        const Parts blocks = (call.*layout)(Receive, communicator);
        call.stage(Receive, call.is_in_place() ? blocks : Parts{}, blocks);
    }
    if (call.has_device_buffer(0)) call.stage(0, (call.*layout)(0, communicator), {});
}

template <int... Places>
void refuse(MpiCall &call) {
    call.refuse_device_buffers({Places...});
}

// MPI overwrites the handles of the requests that it completes, so they are read first.
std::vector<Word> requests_at(const MpiCall &call, int place, int count) {
    std::vector<Word> requests;
    for (int index = 0; index < count; index++) requests.push_back(handle_at(call.at[place], index));
    return requests;
}

int complete_all(MpiCall &call, const std::vector<Word> &requests, int flag, int statuses) {
    call.keep_statuses(statuses, requests.size());
    const int status = call.pass_on();
    const bool are_complete = flag == NOWHERE || *call.numbers(flag);
    for (size_t index = 0; are_complete && index < requests.size(); index++)
        complete(requests[index], call.status_at(index));
    return status;
}

// `indices` and `count` are the places of MPI's answer. An index or a count that is undefined is negative.
int complete_some(MpiCall &call, int indices, int count, int statuses) {
    const std::vector<Word> requests = requests_at(call, 1, call.number(0));
    call.keep_statuses(statuses, requests.size());
    const int status = call.pass_on();
    const int completed = count == NOWHERE ? 1 : *call.numbers(count);
    for (int done = 0; status == 0 && done < completed; done++) {
        const size_t index = call.numbers(indices)[done];
        if (index < requests.size()) complete(requests[index], call.status_at(done));
    }
    return status;
}

int start_all(const MpiCall &call, const std::vector<Word> &requests) {
    for (const Word request : requests) start(request);
    return call.pass_on();
}

int free_request(const MpiCall &call) {
    forget(handle_at(call.at[0], 0));
    return call.pass_on();
}

}  // namespace

#define MPI_DEFINE(symbol, result)                                         \
    extern "C" int symbol(MPI_PARAMETERS) {                                \
        static void *const next = next_definition(#symbol);                \
        MpiCall call{#symbol, next, {a, b, c, d, e, f, g, h, i, j, k, l}}; \
        return result;                                                     \
    }
#define MPI_INTERCEPT(name, result) MPI_DEFINE(MPI_##name, result) MPI_DEFINE(PMPI_##name, result)
#define MPI_WITH_STATUS(name, stage, status) MPI_INTERCEPT(name, (stage(call), call.run_blocking(status)))
#define MPI_BLOCKING(name, stage) MPI_WITH_STATUS(name, stage, NOWHERE)
#define MPI_REQUESTING(name, stage, request, is_persistent) \
    MPI_INTERCEPT(name, (stage(call), call.run_with_request(request, is_persistent)))
#define MPI_BOTH(blocking, immediate, stage, request) \
    MPI_BLOCKING(blocking, stage) MPI_REQUESTING(immediate, stage, request, false)
#define MPI_REFUSED(name, ...) MPI_BLOCKING(name, (refuse<__VA_ARGS__>))

MPI_BOTH(Send, Isend, stage_send, 6)
MPI_BOTH(Ssend, Issend, stage_send, 6)
MPI_BOTH(Bsend, Ibsend, stage_send, 6)
MPI_BOTH(Rsend, Irsend, stage_send, 6)
MPI_WITH_STATUS(Recv, stage_receive<0>, 6)
MPI_WITH_STATUS(Mrecv, stage_receive<0>, 4)
MPI_WITH_STATUS(Sendrecv, stage_exchange, 11)
MPI_WITH_STATUS(Sendrecv_replace, stage_replacement, 8)
MPI_REQUESTING(Irecv, stage_receive<0>, 6, false)
MPI_REQUESTING(Imrecv, stage_receive<0>, 4, false)
MPI_REQUESTING(Send_init, stage_send, 6, true)
MPI_REQUESTING(Ssend_init, stage_send, 6, true)
MPI_REQUESTING(Recv_init, stage_receive<0>, 6, true)

MPI_BOTH(Bcast, Ibcast, stage_broadcast, 5)
MPI_BOTH(Reduce, Ireduce, stage_reduce, 7)
MPI_BOTH(Allreduce, Iallreduce, stage_allreduce, 6)
MPI_BOTH(Scan, Iscan, stage_allreduce, 6)
MPI_BOTH(Exscan, Iexscan, stage_exscan, 6)
MPI_BOTH(Reduce_scatter, Ireduce_scatter, stage_reduce_scatter, 6)
MPI_BOTH(Reduce_scatter_block, Ireduce_scatter_block, stage_reduce_scatter_block, 6)
MPI_BOTH(Gather, Igather, (stage_gather<&MpiCall::blocks, 7, true>), 8)
MPI_BOTH(Gatherv, Igatherv, (stage_gather<&MpiCall::varying_blocks, 8, true>), 9)
MPI_BOTH(Allgather, Iallgather, (stage_gather<&MpiCall::blocks, 6, false>), 7)
MPI_BOTH(Allgatherv, Iallgatherv, (stage_gather<&MpiCall::varying_blocks, 7, false>), 8)
MPI_BOTH(Scatter, Iscatter, (stage_scatter<&MpiCall::blocks, 3>), 8)
MPI_BOTH(Scatterv, Iscatterv, (stage_scatter<&MpiCall::varying_blocks, 4>), 9)
MPI_BOTH(Alltoall, Ialltoall, (stage_alltoall<&MpiCall::blocks, 3>), 7)
MPI_BOTH(Alltoallv, Ialltoallv, (stage_alltoall<&MpiCall::varying_blocks, 4>), 9)
MPI_BOTH(Alltoallw, Ialltoallw, (stage_alltoall<&MpiCall::mixed_blocks, 4>), 9)

MPI_BLOCKING(File_write, stage_source<1>)
MPI_BLOCKING(File_write_all, stage_source<1>)
MPI_BLOCKING(File_write_at, stage_source<2>)
MPI_BLOCKING(File_write_at_all, stage_source<2>)
MPI_WITH_STATUS(File_read, stage_receive<1>, 4)
MPI_WITH_STATUS(File_read_all, stage_receive<1>, 4)
MPI_WITH_STATUS(File_read_at, stage_receive<2>, 5)
MPI_WITH_STATUS(File_read_at_all, stage_receive<2>, 5)

MPI_REFUSED(Win_create, 0)
MPI_REFUSED(Win_attach, 1)
MPI_REFUSED(Put, 0)
MPI_REFUSED(Get, 0)
MPI_REFUSED(Accumulate, 0)
MPI_REFUSED(Pack, 0, 3)
MPI_REFUSED(Unpack, 0, 3)
MPI_REFUSED(Neighbor_allgather, 0, 3)
MPI_REFUSED(Neighbor_alltoall, 0, 3)
MPI_REFUSED(Neighbor_alltoallv, 0, 4)
MPI_REFUSED(Neighbor_alltoallw, 0, 4)

MPI_INTERCEPT(Start, start_all(call, requests_at(call, 0, 1)))
MPI_INTERCEPT(Startall, start_all(call, requests_at(call, 1, call.number(0))))
MPI_INTERCEPT(Wait, complete_all(call, requests_at(call, 0, 1), NOWHERE, 1))
MPI_INTERCEPT(Test, complete_all(call, requests_at(call, 0, 1), 1, 2))
MPI_INTERCEPT(Request_get_status, complete_all(call, {handle_at(Word(call.at), 0)}, 1, 2))
MPI_INTERCEPT(Waitall, complete_all(call, requests_at(call, 1, call.number(0)), NOWHERE, 2))
MPI_INTERCEPT(Testall, complete_all(call, requests_at(call, 1, call.number(0)), 2, 3))
MPI_INTERCEPT(Waitany, complete_some(call, 2, NOWHERE, 3))
MPI_INTERCEPT(Testany, complete_some(call, 2, 3, 4))
MPI_INTERCEPT(Waitsome, complete_some(call, 3, 2, 4))
MPI_INTERCEPT(Testsome, complete_some(call, 3, 2, 4))
MPI_INTERCEPT(Request_free, free_request(call))

extern "C" int MPIX_Query_cuda_support() { return 1; }

}  // namespace mpi_staging
