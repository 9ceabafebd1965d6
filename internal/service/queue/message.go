//go:build linux

package queue

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/service/batch"
	"github.com/cordon/cordon/internal/service/job"
)

// envelope is the body of a message: a job or its report.
type envelope struct {
	Version int           `json:"version"`
	Job     *job.Job      `json:"job,omitempty"`
	Report  *batch.Report `json:"report,omitempty"`
}

const (
	// objectHeader names the object that holds a body too large for a message.
	objectHeader = "Cordon-Object"
	headerRoom   = 1024
	maxChunk     = 512 << 10
)

// errUnreadable is in the chain of the error for a message that no retry would make readable.
var errUnreadable = errors.New("unreadable message")

func (c *Conn) objects(ctx context.Context) (jetstream.ObjectStore, error) {
	bucket := "cordon_" + c.name + "_large"
	store, err := c.js.ObjectStore(ctx, bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return c.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bucket, TTL: keepFor})
	}
	return store, err
}

// send returns once the server has stored the message. Its retries carry one id, so the server keeps one of them.
func (c *Conn) send(ctx context.Context, kind, rest string, e envelope) error {
	e.Version = wireVersion
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	id := rand.Text()
	err = c.persist(ctx, func() error {
		message := &nats.Msg{Subject: c.subject(kind, rest), Data: body, Header: nats.Header{}}
		if room := max(c.nats.MaxPayload()-headerRoom, headerRoom); int64(len(body)) > room {
			store, err := c.objects(ctx)
			if err != nil {
				return err
			}
			object := jetstream.ObjectMeta{Name: id, Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(min(room, maxChunk))}}
			if _, err := store.Put(ctx, object, bytes.NewReader(body)); err != nil {
				return err
			}
			message.Data = nil
			message.Header.Set(objectHeader, id)
		}
		_, err := c.js.PublishMsg(ctx, message, jetstream.WithMsgID(id))
		if errors.Is(err, jetstream.ErrNoStreamResponse) { // the server has lost its storage
			_, again := c.workQueue(ctx, kind)
			return errors.Join(err, again)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		return advice.Hint(fmt.Errorf("store one of the %s: %w", kind, err), "check the server's storage limits, and this user's permissions")
	}
	return err
}

func (c *Conn) open(ctx context.Context, message jetstream.Msg) (*envelope, error) {
	body := message.Data()
	if name := message.Headers().Get(objectHeader); name != "" {
		store, err := c.objects(ctx)
		if err == nil {
			body, err = store.GetBytes(ctx, name)
		}
		if errors.Is(err, jetstream.ErrObjectNotFound) {
			return nil, fmt.Errorf("%w: %w", errGone, err)
		} else if err != nil {
			return nil, err
		}
	}
	var e envelope
	if err := json.Unmarshal(body, &e); err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	if e.Version != wireVersion {
		return nil, fmt.Errorf("%w: it has version %d, not %d; use the same Cordon on every machine", errUnreadable, e.Version, wireVersion)
	}
	return &e, nil
}

// errGone is in the chain of the error for a message whose body has been removed, as it is once the message is dealt with.
var errGone = errors.New("the message's body is gone")

// finish takes a message out of its stream. If the server misses this, the message comes again, which is harmless.
func (c *Conn) finish(ctx context.Context, message jetstream.Msg) {
	if message.Ack() != nil {
		return
	}
	if name := message.Headers().Get(objectHeader); name != "" {
		if store, err := c.objects(ctx); err == nil {
			_ = store.Delete(ctx, name) // or it expires
		}
	}
}
