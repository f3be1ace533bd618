package rig

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

// Deafen makes a socket drop every packet that comes to it, as a dead network would, until hear is called.
// A Link cannot do that, since its own socket acknowledges what it is sent.
func Deafen(t testing.TB, socket *net.TCPConn) (hear func()) {
	t.Helper()
	set := func(option func(fd int) error) {
		raw, err := socket.SyscallConn()
		if err == nil {
			_ = raw.Control(func(fd uintptr) { err = option(int(fd)) })
		}
		if err != nil {
			t.Error(err)
		}
	}
	dropAll := &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	set(func(fd int) error {
		return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, dropAll)
	})
	return func() {
		set(func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0) })
	}
}
