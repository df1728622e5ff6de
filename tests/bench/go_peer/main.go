// The pipeline that a team would write in Go for the benchmark's `events`: Google's client, a typed
// struct, and ClickHouse's client with native batches. Like pubhouse, it is started with
// `run -c FILE`, uses TLS and zstd, and acknowledges a message once its row is stored.
//
// It connects to loopback addresses only, and looks for no credentials.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"github.com/ClickHouse/clickhouse-go/v2"
	"go.yaml.in/yaml/v3"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

const (
	batchRows = 10_000
	window    = time.Second
	writers   = 2
)

type settings struct {
	Subscription string `yaml:"inputSubscription"`
	Endpoint     string `yaml:"pubsubEndpoint"`
	CaFile       string `yaml:"pubsubCaFile"` // for both services
	URL          string `yaml:"clickHouseUrl"`
	Database     string `yaml:"clickHouseDatabase"`
	Table        string `yaml:"clickHouseTable"`
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func loopback(address string) string {
	if !must(netip.ParseAddrPort(address)).Addr().IsLoopback() {
		log.Fatalf("%s is not a loopback address", address)
	}
	return address
}

func (s settings) tls() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(s.CaFile)))
	return &tls.Config{RootCAs: roots}
}

func (s settings) subscriber() *pubsub.Subscriber {
	connection := must(grpc.NewClient("passthrough:///"+loopback(s.Endpoint),
		grpc.WithTransportCredentials(credentials.NewTLS(s.tls())), grpc.WithNoProxy(),
		grpc.WithReadBufferSize(256<<10), grpc.WithWriteBufferSize(256<<10)))
	client := must(pubsub.NewClient(context.Background(), "test", option.WithGRPCConn(connection),
		option.WithoutAuthentication(), option.WithTelemetryDisabled()))
	subscriber := client.Subscriber(s.Subscription)
	subscriber.ReceiveSettings.MaxOutstandingMessages = (writers + 2) * batchRows
	return subscriber
}

func (s settings) clickhouse() clickhouse.Conn {
	return must(clickhouse.Open(&clickhouse.Options{
		Addr:        []string{loopback(strings.TrimPrefix(s.URL, "https://"))},
		Auth:        clickhouse.Auth{Database: s.Database},
		TLS:         s.tls(),
		Compression: &clickhouse.Compression{Method: clickhouse.CompressionZSTD},
		Settings:    clickhouse.Settings{"async_insert": 0},
	}))
}

// collect fills the batches of `empty`, and passes each to `full` when it is full or due.
func collect(messages <-chan *pubsub.Message, empty <-chan *batch, full chan<- *batch) {
	open, due := <-empty, time.Tick(window)
	for {
		select {
		case message := <-messages:
			check(open.add(message))
			if len(open.messages) < batchRows {
				continue
			}
		case <-due:
			if len(open.messages) == 0 {
				continue
			}
		}
		full <- open
		open = <-empty
	}
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: go_peer run -c FILE")
	}
	var s settings
	check(yaml.Unmarshal(must(os.ReadFile(os.Args[3])), &s))
	runtime.GOMAXPROCS(1) // as pubhouse has; more threads cost memory, and save no CPU

	messages := make(chan *pubsub.Message, batchRows)
	empty, full := make(chan *batch, writers+1), make(chan *batch)
	for range cap(empty) {
		empty <- new(batch)
	}
	go collect(messages, empty, full)
	server := s.clickhouse()
	for range writers {
		go func() {
			for each := range full {
				check(each.store(server, s.Table))
				empty <- each
			}
		}()
	}
	check(s.subscriber().Receive(context.Background(),
		func(_ context.Context, message *pubsub.Message) { messages <- message }))
}
