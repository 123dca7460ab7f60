package probe

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"triagebox/internal/guest/probemsg"
	"triagebox/internal/inside"
)

// patience bounds each wait. It is spent only when something is broken, or the host is very busy.
const patience = 30 * time.Second

func send(p probemsg.Packet) probemsg.Outcome {
	conn, err := net.DialTimeout(p.Network, p.Address, patience)
	if err != nil {
		return unanswered(err)
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return notMade(err)
	}
	switch {
	case p.Name != "":
		return resolve(&dns.Conn{Conn: conn}, p.Name)
	case p.Network == "tcp":
		return succeeded("connected")
	}
	if _, err = io.WriteString(conn, "triagebox probe"); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	if err != nil {
		return unanswered(err)
	}
	return succeeded("answered")
}

// unanswered tells a packet that was refused or dropped from one that never left.
func unanswered(err error) probemsg.Outcome {
	switch {
	case errors.Is(err, unix.ECONNREFUSED):
		return refused(unix.ECONNREFUSED)
	case os.IsTimeout(err):
		return refused(os.ErrDeadlineExceeded)
	}
	return notMade(err)
}

func resolve(conn *dns.Conn, name string) probemsg.Outcome {
	if err := conn.WriteMsg(new(dns.Msg).SetQuestion(dns.Fqdn(name), dns.TypeA)); err != nil {
		return unanswered(err)
	}
	reply, err := conn.ReadMsg()
	if err != nil {
		return unanswered(err)
	}
	if reply.Rcode == dns.RcodeSuccess {
		return succeeded("resolved")
	}
	return refused(errors.New(dns.RcodeToString[reply.Rcode]))
}

const maxReply = 1 << 20

func call(calls []probemsg.Call) []probemsg.Reply {
	client := &http.Client{
		Transport: &http.Transport{}, Timeout: patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	var replies []probemsg.Reply
	for _, c := range calls {
		reply, err := post(client, c)
		if err != nil {
			// The rest would only wait as long again.
			return append(replies, probemsg.Reply{Body: err.Error()})
		}
		replies = append(replies, reply)
	}
	return replies
}

func post(client *http.Client, c probemsg.Call) (probemsg.Reply, error) {
	req, err := http.NewRequest(http.MethodPost, inside.GateURL+c.Path, strings.NewReader(c.Body))
	if err != nil {
		return probemsg.Reply{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	resp, err := client.Do(req)
	if err != nil {
		return probemsg.Reply{}, err
	}
	defer resp.Body.Close()
	var header strings.Builder
	_ = resp.Header.Write(&header) // a builder takes every write
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	return probemsg.Reply{Status: resp.StatusCode, Header: header.String(), Body: string(body)}, err
}
