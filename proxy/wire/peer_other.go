//go:build !linux

package wire

import (
	"errors"
	"syscall"
)

// peerClosed sees the close only when no unread bytes come before it.
func peerClosed(fd int) bool {
	n, _, err := syscall.Recvfrom(fd, make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
	return err == nil && n == 0 || errors.Is(err, syscall.ECONNRESET)
}

// readSendState knows nothing here, so a reply counts as delivered once it is written.
func readSendState(int) sendState { return sendState{} }
