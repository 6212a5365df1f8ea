/* Preloaded into the test cluster's processes, for what Hadoop has no setting for. */
#define _GNU_SOURCE
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Turns "listen everywhere", which the shuffle service and the application master do, into "on 127.0.0.1".
 * A host on the private bridge has nowhere else to listen. */
int bind(int descriptor, __CONST_SOCKADDR_ARG wanted, socklen_t length) {
    const struct sockaddr_in *address = wanted.__sockaddr_in__;
    struct sockaddr_in loopback;
    if (address->sin_family == AF_INET && address->sin_addr.s_addr == htonl(INADDR_ANY) && !getenv("MRJOIN_ON_BRIDGE")) {
        loopback = *address;
        loopback.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        address = &loopback;
    }
    return syscall(SYS_bind, descriptor, address, length);
}

/* Without IPv6, which Java would prefer, every address passes through the above. */
int socket(int family, int type, int protocol) {
    if (family == AF_INET6) {
        errno = EAFNOSUPPORT;
        return -1;
    }
    return syscall(SYS_socket, family, type, protocol);
}

/* A real NameNode has disks of its own. Here each sync of its edit log would wait behind the DataNode's blocks,
 * for data that `stop` deletes anyway. */
int fsync(int descriptor) { return 0; }
int fdatasync(int descriptor) { return 0; }
