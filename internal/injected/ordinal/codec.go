package ordinal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// MaxDuration bounds every period in a record, so that no sum of them overflows.
const MaxDuration = Duration(720 * time.Hour)

// Errors of [Decode].
var (
	// ErrUnknownVersion marks a record that another release wrote. It must not be overwritten.
	ErrUnknownVersion = errors.New("the record has an unknown version")
	// ErrCorrupt marks a record that no release wrote. It may be replaced.
	ErrCorrupt = errors.New("the record is corrupt")
)

// Duration is a span of time, stored as text such as "1m0s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// Decode parses and checks the text of a record. Fields that it does not know,
// at any depth, are kept for [Record.Encode].
func Decode(text string) (*Record, error) {
	data := []byte(text)
	record := new(Record)
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if strict.Decode(record) != nil || record.Version != Version || strict.InputOffset() != int64(len(data)) {
		var err error
		if record, err = decodeForeign(data); err != nil {
			return nil, err
		}
	}
	for i := range record.Members {
		member := &record.Members[i]
		if member.Wants == (Names{}) {
			member.Wants = record.Names
		}
		if member.Author != "" && member.Author != member.Nonce {
			member.Release, member.OneTemplate, member.Holdups, member.Author = "", false, nil, ""
		}
	}
	slices.SortStableFunc(record.Members, func(a, b Member) int { return a.Ordinal - b.Ordinal })
	if err := record.Validate(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return record, nil
}

// decodeForeign is the slow path, for text that this release would not have written.
func decodeForeign(data []byte) (*Record, error) {
	var head struct {
		Version json.RawMessage `json:"version"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	if head.Version == nil {
		return nil, fmt.Errorf("%w: it has no version", ErrCorrupt)
	}
	if version := string(head.Version); version != strconv.Itoa(Version) {
		return nil, fmt.Errorf("%w %.20q, and this release knows version %d", ErrUnknownVersion, version, Version)
	}

	record := new(Record)
	var parts struct {
		Members []json.RawMessage `json:"members"`
	}
	if err := errors.Join(json.Unmarshal(data, record), json.Unmarshal(data, &parts)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	record.unknown = findUnknown(data, recordShape)
	for i := range min(len(record.Members), len(parts.Members)) {
		record.Members[i].unknown = findUnknown(parts.Members[i], memberShape)
	}
	return record, nil
}

// Encode returns the text of the record, with the unknown fields that it was read
// with. It refuses a record that [Decode] would, so that none is ever written.
func (r *Record) Encode() (string, error) {
	if err := r.Validate(); err != nil {
		return "", fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	members := make([]json.RawMessage, len(r.Members))
	for i := range r.Members {
		stored := struct {
			*Member
			Wants *Names `json:"wants,omitempty"`
		}{Member: &r.Members[i]}
		if _, extended := stored.unknown["wants"]; extended || stored.Member.Wants != r.Names {
			stored.Wants = &stored.Member.Wants
		}
		known, err := json.Marshal(stored)
		if err != nil {
			return "", err
		}
		if members[i], err = r.Members[i].unknown.addTo(known); err != nil {
			return "", err
		}
	}
	known, err := json.Marshal(struct {
		*Record
		Members []json.RawMessage `json:"members"`
	}{r, members})
	if err != nil {
		return "", err
	}
	whole, err := r.unknown.addTo(known)
	return string(whole), err
}

// Validate reports what no release would have written.
func (r *Record) Validate() error {
	if err := r.Names.validate(); err != nil {
		return err
	}
	if len(r.Holders) != r.Names.Buckets {
		return fmt.Errorf("it lists %d holders for %d buckets", len(r.Holders), r.Names.Buckets)
	}
	if min(r.Settling, r.Gathering) < 0 || r.LoanWait() > MaxDuration {
		return fmt.Errorf("it is settling for %s and gathering for %s", r.Settling, r.Gathering)
	}
	for i := range r.Members {
		m := &r.Members[i]
		if m.Ordinal < 0 || i > 0 && m.Ordinal <= r.Members[i-1].Ordinal {
			return fmt.Errorf("ordinal %d is negative or listed twice", m.Ordinal)
		}
		if err := m.validate(); err != nil {
			return fmt.Errorf("member %d: %w", m.Ordinal, err)
		}
	}
	for b, holder := range r.Holders {
		if holder != Nobody && r.Member(holder) == nil {
			return fmt.Errorf("bucket %d is held by %d, which is no member", b, holder)
		}
	}
	return nil
}

func (m *Member) validate() error {
	if !slices.Contains([]Presence{Running, Leaving, Left, Silent}, m.State) {
		return fmt.Errorf("its state is %.20q", m.State)
	}
	if !slices.Contains([]Source{Pending, StatefulSet, Declared, Inferred}, m.Count.Source) {
		return fmt.Errorf("the source of its count is %.20q", m.Count.Source)
	}
	if m.Count.Range.Start < 0 || m.Count.Range.End < m.Count.Range.Start || m.Count.Declared < 0 {
		return fmt.Errorf("its count is %+v", m.Count)
	}
	return errors.Join(m.Wants.validate(), m.Timings.Validate())
}

func (n Names) validate() error {
	if n.Buckets < 1 || n.Buckets > MaxBuckets {
		return fmt.Errorf("%d buckets are not between 1 and %d", n.Buckets, MaxBuckets)
	}
	return nil
}

// Validate reports timings under which a loan could outlive its eviction.
func (t Timings) Validate() error {
	if t.RetryPeriod <= 0 || t.RenewDeadline <= t.RetryPeriod || t.LeaseDuration <= t.RenewDeadline || t.LeaseDuration > MaxDuration {
		return fmt.Errorf("retry-period %s, renew-deadline %s and lease-duration %s must rise in that order, from above 0 to at most %s",
			t.RetryPeriod, t.RenewDeadline, t.LeaseDuration, MaxDuration)
	}
	if t.AbsenceGrace <= 0 || t.AbsenceGrace > MaxDuration {
		return fmt.Errorf("the absence grace %s must be above 0 and at most %s", t.AbsenceGrace, MaxDuration)
	}
	return nil
}
