package errand_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"triagebox/internal/courier"
	"triagebox/internal/courier/couriermsg"
	_ "triagebox/internal/courier/couriertest"
	"triagebox/internal/host/errand"
	"triagebox/internal/retry"
	"triagebox/internal/tracker"
)

func TestAnErrandCarriesItsReplyStreamsAndLog(t *testing.T) {
	var out, log strings.Builder
	in := strings.Repeat("bytes\x00", 100_000)
	o := errand.Options{In: strings.NewReader(in), Out: &out, Log: func(line string) { log.WriteString(line) }}
	reply, err := errand.Run(t.Context(), couriermsg.Echo, o, "two\n\x1b[2Jlines")
	if err != nil || reply != "two\n\x1b[2Jlines" || out.String() != in || log.String() != "two lines" {
		t.Errorf("got %q, %v, %d bytes and the log %q", reply, err, out.Len(), &log)
	}
}

func TestAFailedErrandNamesItsCause(t *testing.T) {
	cause := errors.New("the cause")
	never, _ := io.Pipe()
	t.Cleanup(func() { never.Close() })
	closed, full := io.Pipe()
	closed.CloseWithError(cause)
	ended, end := context.WithCancelCause(t.Context())
	for name, c := range map[string]struct {
		ctx context.Context
		errand.Options
	}{
		"the input fails":  {t.Context(), errand.Options{In: iotest.ErrReader(cause)}},
		"the output fails": {t.Context(), errand.Options{In: strings.NewReader("x"), Out: full}},
		"it is cancelled":  {ended, errand.Options{In: never, Log: func(string) { end(cause) }}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := errand.Run(c.ctx, couriermsg.Echo, c.Options, ""); !errors.Is(err, cause) {
				t.Errorf("got %v", err)
			}
		})
	}
	_, err := errand.Run(t.Context(), couriermsg.Errand[string, string]("odd"), errand.Options{}, "")
	if err == nil || !strings.Contains(err.Error(), `no errand is called "odd"`) {
		t.Errorf("got %v", err)
	}
}

func TestAFailureKeepsItsKind(t *testing.T) {
	carried := func(err error) error {
		var f couriermsg.Failure
		data, _ := json.Marshal(courier.NewFailure(fmt.Errorf("step: %w", err)))
		if json.Unmarshal(data, &f) != nil || f.Error() != "step: "+err.Error() {
			t.Errorf("%v became %s", err, data)
		}
		return &f
	}
	if err := carried(tracker.ErrNoReport); !errors.Is(err, tracker.ErrNoReport) || errors.Is(err, couriermsg.ErrNoRef) {
		t.Error("a cause was lost, or another gained")
	}
	if _, ok := errors.AsType[*tracker.Skip](carried(&tracker.Skip{Reason: "closed"})); !ok {
		t.Error("a skip was lost")
	}
	transient, ok := errors.AsType[*retry.Transient](carried(&retry.Transient{Err: io.EOF, RetryAfter: time.Minute}))
	if !ok || transient.RetryAfter != time.Minute {
		t.Errorf("a pause became %v", transient)
	}
}

func BenchmarkErrand(b *testing.B) {
	o := errand.Options{}
	o.Network = true
	for b.Loop() {
		if _, err := errand.Run(b.Context(), couriermsg.Echo, o, ""); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAPreparedCourierServesOnlyAnErrandWithItsRights(t *testing.T) {
	defer errand.Dismiss()
	online := errand.Options{}
	online.Network = true
	errand.Prepare(couriermsg.Echo, online)
	offline, err := errand.Start(couriermsg.Echo, errand.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer offline.Close()
	if offline.Process().Rights.Network {
		t.Error("an errand without network got the courier that has it")
	}
	var out strings.Builder
	online.In, online.Out = strings.NewReader("bytes"), &out
	if reply, err := errand.Run(t.Context(), couriermsg.Echo, online, "words"); err != nil || reply != "words" || out.String() != "bytes" {
		t.Errorf("the prepared courier gave %q, %q and %v", reply, &out, err)
	}
	errand.Prepare(couriermsg.Echo, online)
	offline.Close()
	errand.Dismiss()
	if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); !errors.Is(err, syscall.ECHILD) {
		t.Errorf("a courier is left: %v", err)
	}
}
