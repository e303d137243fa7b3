package caches

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// encoding reads the metadata of any kind of object. apimachinery's decoders need each kind's type, and decode all of it.
type encoding interface {
	// cut splits the first event off a stream. Only the last fresh bytes are new since the last call.
	cut(stream []byte, fresh int) (frame, rest []byte, whole bool)
	event(frame []byte) (event, error)
	metadata(object []byte) (metav1.ObjectMeta, error)
}

type event struct {
	kind   watch.EventType
	object metav1.ObjectMeta
}

// encodingOf takes anything but protobuf for JSON, which then fails to parse.
func encodingOf(response *http.Response) encoding {
	if strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeProtobuf) {
		return protobufEncoding{}
	}
	return jsonEncoding{}
}

// jsonEncoding has an event on each line.
type jsonEncoding struct{}

func (jsonEncoding) cut(stream []byte, fresh int) (frame, rest []byte, whole bool) {
	if bytes.IndexByte(stream[max(0, len(stream)-fresh):], '\n') < 0 {
		return nil, nil, false
	}
	return bytes.Cut(stream, []byte{'\n'})
}

func (jsonEncoding) event(frame []byte) (e event, err error) {
	d := json.NewDecoder(bytes.NewReader(frame))
	// The API server writes the type first.
	if err := errors.Join(enter(d, "type"), d.Decode(&e.kind), seek(d, "object"), enter(d, "metadata")); err != nil {
		return e, err
	}
	err = d.Decode(&e.object)
	return e, err
}

func (jsonEncoding) metadata(object []byte) (metadata metav1.ObjectMeta, err error) {
	d := json.NewDecoder(bytes.NewReader(object))
	if err := enter(d, "metadata"); err != nil {
		return metadata, err
	}
	err = d.Decode(&metadata)
	return metadata, err
}

// enter goes into a JSON object, up to the value of a key. What comes after that value is
// never scanned, which for the metadata leaves out most of a large object.
func enter(d *json.Decoder, key string) error {
	if _, err := d.Token(); err != nil {
		return err
	}
	return seek(d, key)
}

func seek(d *json.Decoder, key string) error {
	for {
		if name, err := d.Token(); err != nil || name == key {
			return err
		}
		if err := d.Decode(new(json.RawMessage)); err != nil {
			return err
		}
	}
}

// protobufEncoding puts its length before each event.
type protobufEncoding struct{}

func (protobufEncoding) cut(stream []byte, _ int) (frame, rest []byte, whole bool) {
	const header = 4
	if len(stream) < header || uint64(len(stream)-header) < uint64(binary.BigEndian.Uint32(stream)) {
		return nil, nil, false
	}
	end := header + int(binary.BigEndian.Uint32(stream))
	return stream[header:end], stream[end:], true
}

func (p protobufEncoding) event(frame []byte) (event, error) {
	var e metav1.WatchEvent
	if err := e.Unmarshal(frame); err != nil {
		return event{}, err
	}
	object, err := p.metadata(e.Object.Raw)
	return event{watch.EventType(e.Type), object}, err
}

// metadata relies on the metadata being the first field of every kind. A Status or a list then has no name.
func (protobufEncoding) metadata(object []byte) (metav1.ObjectMeta, error) {
	var envelope runtime.Unknown
	var partial metav1.PartialObjectMetadata
	if err := envelope.Unmarshal(bytes.TrimPrefix(object, []byte("k8s\x00"))); err != nil {
		return metav1.ObjectMeta{}, err
	}
	err := partial.Unmarshal(envelope.Raw)
	return partial.ObjectMeta, err
}
