package wire

import "golang.org/x/sys/unix"

// peerClosed sees the close even behind unread bytes, such as TLS's last alert.
func peerClosed(fd int) bool {
	poll := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}
	n, err := unix.Poll(poll, 0)
	return err == nil && n > 0
}

func readSendState(fd int) sendState {
	// In this order, an acknowledgement between the two calls is not counted twice.
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return sendState{}
	}
	outstanding, _ := unix.IoctlGetUint32(fd, unix.SIOCOUTQ) // with none known, replies count as delivered
	return sendState{
		acknowledged: info.Bytes_acked, outstanding: uint64(outstanding),
		retrying: info.Retransmits > 0, ended: info.State == unix.BPF_TCP_CLOSE,
	}
}
