package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
)

// script is a client that sends fixed bytes and ignores the replies.
type script struct {
	net.Conn
	input io.Reader
}

func (s script) Read(p []byte) (int, error)     { return s.input.Read(p) }
func (script) Write(p []byte) (int, error)      { return len(p), nil }
func (script) SetReadDeadline(time.Time) error  { return nil }
func (script) SetWriteDeadline(time.Time) error { return nil }

func encode(t testing.TB, messages ...pgproto3.FrontendMessage) (out []byte) {
	for _, m := range messages {
		var err error
		if out, err = m.Encode(out); err != nil {
			t.Fatal(err)
		}
	}
	return out
}

func readCopy(input io.Reader) ([]byte, error) {
	r := NewConn(script{input: input}).CopyIn(context.Background(), 0)
	defer r.Close()
	return io.ReadAll(r)
}

func TestOnlyCopyDoneEndsTheData(t *testing.T) {
	stream := encode(t, &pgproto3.CopyData{Data: []byte("ab")}, &pgproto3.Sync{}, &pgproto3.CopyData{}, &pgproto3.CopyData{Data: []byte("c")}, &pgproto3.CopyDone{})
	if got, err := readCopy(iotest.OneByteReader(bytes.NewReader(stream))); err != nil || string(got) != "abc" {
		t.Errorf("got %q, %v", got, err)
	}
	for cut := range len(stream) {
		if _, err := readCopy(bytes.NewReader(stream[:cut])); !pgerr.Is(err, pgerr.ConnectionFailure) || errors.Is(err, io.EOF) {
			t.Errorf("cut at %d: got %v", cut, err)
		}
	}
}

func TestLongMessageIsSkipped(t *testing.T) {
	stream := encode(t, &pgproto3.Query{String: strings.Repeat("x", 2*maxStartupBytes)}, &pgproto3.Query{String: "next"})
	c := NewConn(script{input: bytes.NewReader(stream)})
	if msg, err := c.Receive(t.Context(), 0); msg == nil || !pgerr.Is(err, pgerr.ProgramLimitExceeded) {
		t.Fatalf("got %v, %v", msg, err)
	}
	msg, err := c.Receive(t.Context(), 0)
	if query, ok := msg.(*pgproto3.Query); err != nil || !ok || query.String != "next" {
		t.Errorf("got %v, %v", msg, err)
	}
}

func connected(t *testing.T) (*Conn, *net.TCPConn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, dialErr := net.Dial("tcp", listener.Addr().String())
	socket, err := listener.Accept()
	if err := errors.Join(dialErr, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = socket.Close(), client.Close() })
	return NewConn(socket), client.(*net.TCPConn)
}

func TestHungUp(t *testing.T) {
	c, client := connected(t)
	if c.HungUp() {
		t.Error("a waiting client has hung up")
	}
	_ = client.Close()
	for deadline := time.Now().Add(10 * time.Second); !c.HungUp(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the close was never seen")
		}
	}
}

func TestMalformedVerifierIsNotAPassword(t *testing.T) {
	for _, password := range []string{"", "SCRAM-SHA-256$4096:c2FsdA==$c2hvcnQ=:c2hvcnQ=", "SCRAM-SHA-256$"} {
		if _, err := NewVerifier("etl", password); err == nil {
			t.Errorf("%q was accepted", password)
		}
	}
}

func FuzzLogin(f *testing.F) {
	startup := &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion32, Parameters: map[string]string{"user": "etl", "_pq_.x": "y"}}
	f.Add(encode(f, &pgproto3.GSSEncRequest{}, &pgproto3.SSLRequest{}, startup,
		&pgproto3.SASLInitialResponse{AuthMechanism: plainMechanism, Data: []byte("n,,n=,r=abc")}, &pgproto3.SASLResponse{Data: []byte("c=biws,r=abc,p=AAAA")}))
	f.Add(encode(f, &pgproto3.CancelRequest{ProcessID: 1, SecretKey: []byte("1234")}))
	verifier, err := NewVerifier("etl", "secret")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		c := NewConn(script{input: bytes.NewReader(input)})
		if hello, err := c.Startup(t.Context(), nil); err == nil && hello.Cancel == nil && c.Authenticate(t.Context(), hello, verifier) == nil {
			t.Fatal("logged in without answering the challenge")
		}
	})
}

func FuzzMessages(f *testing.F) {
	f.Add(encode(f, &pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.Flush{}, &pgproto3.CopyDone{}, &pgproto3.CopyFail{Message: "x"}))
	f.Add(encode(f, &pgproto3.Parse{Query: "SELECT $1", ParameterOIDs: []uint32{23}}, &pgproto3.Bind{Parameters: [][]byte{nil, {1}}},
		&pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Close{ObjectType: 'S'}, &pgproto3.Sync{}, &pgproto3.Query{}))
	f.Fuzz(func(t *testing.T, input []byte) {
		whole, wholeErr := readCopy(bytes.NewReader(input))
		split, splitErr := readCopy(iotest.OneByteReader(bytes.NewReader(input)))
		if !bytes.Equal(whole, split) || (wholeErr == nil) != (splitErr == nil) {
			t.Fatalf("read whole: %q, %v; byte by byte: %q, %v", whole, wholeErr, split, splitErr)
		}
		c := NewConn(script{input: bytes.NewReader(input)})
		for c.Broken() == nil {
			if msg, err := c.Receive(t.Context(), 0); msg == nil && (err == nil || c.Broken() == nil) {
				t.Fatalf("no message, and %v", err)
			}
		}
	})
}

// BenchmarkCopyReader reads one message a row, as some clients send.
func BenchmarkCopyReader(b *testing.B) {
	row := encode(b, &pgproto3.CopyData{Data: bytes.Repeat([]byte("x"), 80)})
	stream := append(bytes.Repeat(row, 100_000), encode(b, &pgproto3.CopyDone{})...)
	b.SetBytes(int64(len(stream)))
	b.ReportAllocs()
	for b.Loop() {
		r := NewConn(script{input: bytes.NewReader(stream)}).CopyIn(b.Context(), time.Hour)
		if _, err := io.Copy(io.Discard, r); err != nil {
			b.Fatal(err)
		}
		r.Close()
	}
}
