package main

import (
	"context"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/goccy/go-json"
)

type event struct {
	ID        uint64          `json:"id"`
	UserID    uint32          `json:"user_id"`
	Session   string          `json:"session"`
	Event     string          `json:"event"`
	Time      time.Time       `json:"ts"`
	Day       string          `json:"day"`
	URL       string          `json:"url"`
	Referrer  *string         `json:"referrer"`
	UserAgent string          `json:"user_agent"`
	Country   string          `json:"country"`
	Price     float64         `json:"price"`
	Score     float32         `json:"score"`
	Quantity  int32           `json:"quantity"`
	Tags      []string        `json:"tags"`
	Props     json.RawMessage `json:"props"`
}

// A batch is used again and again, so that its slices are allocated once.
type batch struct {
	messages []*pubsub.Message
	events   []event
}

func (b *batch) add(message *pubsub.Message) error {
	b.messages = append(b.messages, message)
	b.events = append(b.events, event{})
	err := json.Unmarshal(message.Data, &b.events[len(b.events)-1])
	message.Data = nil // the collector need not keep it until the ack
	return err
}

func column[T any](events []event, field func(*event) T) []T {
	values := make([]T, len(events))
	for i := range events {
		values[i] = field(&events[i])
	}
	return values
}

// columns returns the table's columns, which the client takes faster than rows.
func (b *batch) columns() []any {
	return []any{
		column(b.events, func(e *event) uint64 { return e.ID }),
		column(b.events, func(e *event) uint32 { return e.UserID }),
		column(b.events, func(e *event) string { return e.Session }),
		column(b.events, func(e *event) string { return e.Event }),
		column(b.events, func(e *event) time.Time { return e.Time }),
		column(b.events, func(e *event) time.Time { return must(time.Parse(time.DateOnly, e.Day)) }),
		column(b.events, func(e *event) string { return e.URL }),
		column(b.events, func(e *event) *string { return e.Referrer }),
		column(b.events, func(e *event) string { return e.UserAgent }),
		column(b.events, func(e *event) string { return e.Country }),
		column(b.events, func(e *event) float64 { return e.Price }),
		column(b.events, func(e *event) float32 { return e.Score }),
		column(b.events, func(e *event) int32 { return e.Quantity }),
		column(b.events, func(e *event) []string { return e.Tags }),
		column(b.events, func(e *event) string { return string(e.Props) }),
	}
}

// store inserts the rows, acknowledges their messages, and empties the batch.
func (b *batch) store(server clickhouse.Conn, table string) error {
	insert, err := server.PrepareBatch(context.Background(), "INSERT INTO "+table)
	if err != nil {
		return err
	}
	for i, values := range b.columns() {
		if err := insert.Column(i).Append(values); err != nil {
			return err
		}
	}
	if err := insert.Send(); err != nil {
		return err
	}
	for _, message := range b.messages {
		message.Ack()
	}
	clear(b.messages)
	clear(b.events)
	b.messages, b.events = b.messages[:0], b.events[:0]
	return nil
}
