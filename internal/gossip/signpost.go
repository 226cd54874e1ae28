package gossip

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/memberlist"

	"github.com/muster/muster/internal/overload"
	"github.com/muster/muster/internal/retry"
)

// A Signpost is a server's answer to a client that was given its gossip address. Clients do
// not gossip, so it sends them on. It is not a secret, and not trusted: the RPC port proves itself.
type Signpost struct{ Region, RPC string }

const (
	// question opens a connection that asks for the signpost. No message of the library's starts with it.
	question     = 0xA0
	maxSignpost  = 1 << 10
	askPatience  = 10 * time.Second
	portAttempts = 10
)

// Ask reads the signpost at a gossip address.
func Ask(ctx context.Context, address string) (sign Signpost, _ error) {
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return sign, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err = conn.Write([]byte{question}); err == nil {
		err = json.UnmarshalRead(io.LimitReader(conn, maxSignpost), &sign)
	}
	if err != nil || sign.RPC == "" {
		return sign, fmt.Errorf("%s is not the gossip port of a muster server", address)
	}
	return sign, nil
}

// A door is the library's transport, with the signpost in front of its streams.
// Streams may also come in by a second port, which stands for Consul's WAN port.
type door struct {
	*memberlist.NetTransport
	wan     net.Listener // may be nil
	sign    Signpost
	streams chan net.Conn
	open    context.Context
	close   context.CancelFunc
	running sync.WaitGroup
}

func openDoor(config Config, network *memberlist.Config) (d *door, err error) {
	d = &door{sign: Signpost{config.Self.Region, config.Self.RPC}, streams: make(chan net.Conn)}
	// A free TCP port may be taken for UDP.
	for range portAttempts {
		d.NetTransport, err = memberlist.NewNetTransport(&memberlist.NetTransportConfig{
			BindAddrs: []string{config.BindIP}, BindPort: config.BindPort, Logger: network.Logger,
		})
		if err == nil || config.BindPort != 0 {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	if network.BindPort = d.GetAutoBindPort(); network.AdvertisePort == 0 {
		network.AdvertisePort = network.BindPort
	}
	d.open, d.close = context.WithCancel(context.Background())
	d.running.Go(func() {
		for {
			select {
			case conn := <-d.NetTransport.StreamCh():
				d.take(conn)
			case <-d.open.Done():
				return
			}
		}
	})
	if config.WANPort == nil {
		return d, nil
	}
	if d.wan, err = net.Listen("tcp", net.JoinHostPort(config.BindIP, strconv.Itoa(*config.WANPort))); err != nil {
		_ = d.Shutdown()
		return nil, err
	}
	*config.WANPort = d.wan.Addr().(*net.TCPAddr).Port
	d.running.Go(d.acceptWAN)
	return d, nil
}

func (d *door) acceptWAN() {
	for {
		conn, err := d.wan.Accept()
		if err == nil {
			d.take(conn)
		} else if !retry.Sleep(d.open, 50*time.Millisecond) { // closed, or out of descriptors for now
			return
		}
	}
}

// take leaves a connection unproven for life, since gossip is soon over and only the library can tell a peer.
func (d *door) take(raw net.Conn) {
	conn := peeked{raw, bufio.NewReader(raw), overload.Unproven(raw)}
	d.running.Go(func() { d.sort(conn) })
}

func (d *door) sort(conn peeked) {
	ctx, cancel := context.WithTimeout(d.open, askPatience)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	switch first, err := conn.reader.Peek(1); {
	case err != nil:
	case first[0] == question:
		_ = json.MarshalWrite(conn, d.sign) // the client asks again
	default:
		select {
		case d.streams <- conn:
			keep()
		case <-ctx.Done():
		}
	}
}

func (d *door) StreamCh() <-chan net.Conn { return d.streams }

func (d *door) Shutdown() error {
	err := d.NetTransport.Shutdown() // first, since it waits for its streams to be taken
	if d.close(); d.wan != nil {
		_ = d.wan.Close()
	}
	d.running.Wait()
	return err
}

type peeked struct {
	net.Conn
	reader *bufio.Reader
	leave  func()
}

func (p peeked) Close() error {
	p.leave()
	return p.Conn.Close()
}

func (p peeked) Read(b []byte) (int, error) { return p.reader.Read(b) }
