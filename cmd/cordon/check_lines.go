//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/check"
	"github.com/cordon/cordon/internal/escape"
)

const (
	maxCheckLine  = 2 * check.MaxText
	maxCheckBatch = 2000
)

type checkRequest struct {
	id   json.RawMessage
	lang string
	code *string

	line int
	err  error
}

type checkAnswer struct {
	ID json.RawMessage `json:"id"`
	*cordon.Verdict
	// Error says why the line could not be judged. Its verdict is then a refusal.
	Error string `json:"error,omitempty"`
}

// answerLines answers each line as soon as no other is waiting, so that a program can keep the pipe open.
func (o *checkOptions) answerLines(ctx context.Context, name string) error {
	input, err := openCheckInput(name)
	if err != nil {
		return err
	}
	requests := make(chan checkRequest, maxCheckBatch/8)
	var readErr error
	go func() {
		defer close(requests)
		readErr = readRequests(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), requests)
	}()
	out := bufio.NewWriter(os.Stdout)
	var total, refused, bad int
	lastSaid := time.Now()
	for first := range requests {
		answers, err := o.answer(ctx, gather(first, requests))
		if err != nil {
			return err
		}
		for _, answer := range answers {
			line, err := escape.JSON(answer, "")
			if err != nil {
				return err
			}
			fmt.Fprintln(out, strings.TrimSuffix(line, "\n"))
			if total++; answer.Error != "" {
				if bad++; bad <= listed {
					say("%s", answer.Error)
				}
			} else if !answer.Allowed() {
				refused++
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
		if len(answers) > 1 && time.Since(lastSaid) > 2*time.Second {
			say("checked %d lines, and refused %d", total, refused)
			lastSaid = time.Now()
		}
	}
	switch {
	case readErr != nil:
		return advice.Input(fmt.Errorf("read %s: %w", escape.Name(name), readErr), "check that the file is whole")
	case bad > 0:
		return advice.Input(fmt.Errorf("%d of %d lines could not be judged", bad, total), `write each like {"id": 1, "lang": "sh", "code": "ls"}`)
	case refused > 0:
		return errFinding
	}
	return nil
}

// gather returns the requests that are waiting, up to a number and a size.
func gather(first checkRequest, more <-chan checkRequest) []checkRequest {
	batch := []checkRequest{first}
	for size := 0; len(batch) < maxCheckBatch && size < maxCheckLine; {
		select {
		case next, ok := <-more:
			if !ok {
				return batch
			}
			if batch = append(batch, next); next.code != nil {
				size += len(*next.code)
			}
		case <-time.After(time.Millisecond):
			return batch
		}
	}
	return batch
}

func (o *checkOptions) answer(ctx context.Context, batch []checkRequest) ([]checkAnswer, error) {
	sources := make([]cordon.Source, len(batch))
	for i, request := range batch {
		if sources[i].Lang = check.Shell; request.err == nil {
			sources[i] = cordon.Source{Lang: cmp.Or(request.lang, o.lang), Code: *request.code, Reply: !o.raw}
		}
	}
	verdicts, err := cordon.CheckAll(ctx, o.loaded, sources)
	switch {
	case err == nil:
	case !advice.IsInput(err):
		return nil, err
	case len(batch) == 1:
		batch[0].err = err
	default: // one line's mistake must not cost the others their answers
		left, err := o.answer(ctx, batch[:len(batch)/2])
		if err != nil {
			return nil, err
		}
		right, err := o.answer(ctx, batch[len(batch)/2:])
		return slices.Concat(left, right), err
	}
	answers := make([]checkAnswer, len(batch))
	for i, request := range batch {
		if answers[i].ID = request.id; request.err == nil {
			answers[i].Verdict = verdicts[i]
			continue
		}
		answers[i].Error = fmt.Sprintf("line %d: %v", request.line, request.err)
		answers[i].Verdict = &cordon.Verdict{Verdict: "refuse", Findings: []cordon.Finding{
			{Rule: "input", Message: answers[i].Error, Fix: `write the line like {"id": 1, "lang": "sh", "code": "ls"}`},
		}}
	}
	return answers, nil
}

func readRequests(input io.Reader, requests chan<- checkRequest) error {
	lines := bufio.NewReaderSize(input, 64<<10)
	for number := 1; ; number++ {
		var line []byte
		piece, err := lines.ReadSlice('\n')
		for line = append(line, piece...); errors.Is(err, bufio.ErrBufferFull); {
			if piece, err = lines.ReadSlice('\n'); len(line) <= maxCheckLine {
				line = append(line, piece...)
			}
		}
		if line = bytes.TrimPrefix(line, []byte("\ufeff")); len(bytes.TrimSpace(line)) > 0 {
			requests <- parseRequest(line, number)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func parseRequest(line []byte, number int) checkRequest {
	request := checkRequest{line: number}
	if len(line) > maxCheckLine {
		request.err = errors.New("it is longer than 16 MiB")
	} else if err := request.decode(line); err != nil {
		request.err = fmt.Errorf("it is not a JSON object with texts for lang and code: %w", err)
	} else if request.code == nil {
		request.err = errors.New(`it has no "code"`)
	}
	return request
}

// decode takes keys only as they are spelled. Given a struct, package json would judge "Code" where the caller runs "code".
func (r *checkRequest) decode(line []byte) error {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(line, &fields)
	r.id = fields["id"]
	for key, target := range map[string]any{"lang": &r.lang, "code": &r.code} {
		if value, given := fields[key]; given {
			err = cmp.Or(err, json.Unmarshal(value, target))
		}
	}
	return err
}

// openCheckInput opens a file or standard input, which may be gzipped. It stays open until Cordon ends.
func openCheckInput(name string) (io.Reader, error) {
	file := os.Stdin
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return nil, advice.Input(fmt.Errorf("cannot read %s: %w", escape.Name(name), errors.Unwrap(err)), "check the path")
		}
	}
	input := bufio.NewReader(file)
	if start, _ := input.Peek(2); string(start) == "\x1f\x8b" { // a failure shows again at the first read
		unzipped, err := gzip.NewReader(input)
		if err != nil {
			return nil, advice.Input(fmt.Errorf("cannot read %s: %w", escape.Name(name), err), "check that the file is whole")
		}
		return unzipped, nil
	}
	return input, nil
}
