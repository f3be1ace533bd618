package wire

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/conformance/rig"
)

func TestDelivery(t *testing.T) {
	reset := func(client *net.TCPConn) {
		_ = client.SetLinger(0)
		_ = client.Close()
	}
	for name, c := range map[string]struct {
		deaf    bool
		limit   time.Duration
		then    func(client *net.TCPConn, hear func())
		arrives bool
	}{
		"idle client":       {arrives: true, limit: time.Hour, then: func(*net.TCPConn, func()) {}},
		"reads and resets":  {arrives: true, limit: time.Hour, then: func(c *net.TCPConn, _ func()) { _, _ = io.ReadFull(c, make([]byte, 6)); reset(c) }},
		"network heals":     {deaf: true, arrives: true, limit: time.Hour, then: func(_ *net.TCPConn, hear func()) { hear() }},
		"client gives up":   {deaf: true, limit: time.Hour, then: func(c *net.TCPConn, _ func()) { reset(c) }},
		"client stays deaf": {deaf: true, then: func(*net.TCPConn, func()) {}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conn, client := connected(t)
			var hear func()
			if c.deaf {
				hear = rig.Deafen(t, client)
			}
			conn.DeliveryTime = c.limit
			conn.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
			if err := conn.Flush(); err != nil {
				t.Fatal(err)
			}
			delivery := conn.Delivery()
			if c.deaf {
				rig.Eventually(t, "the reply to time out", conn.Stalled)
			}
			c.then(client, hear)
			conn.Close()
			if arrived, known := delivery.Arrived(); !known || arrived != c.arrives {
				t.Errorf("arrived %t, known %t", arrived, known)
			}
		})
	}
}
