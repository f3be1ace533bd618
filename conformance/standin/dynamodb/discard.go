package dynamodb

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Discard is an endpoint for benchmarks, to serve with package httptest. It counts the
// items that it is sent and keeps none. Every table exists, is empty and has the partition key Key.
type Discard struct {
	Key     string
	KeyType string        // S, N or B
	Delay   time.Duration // of each answer; DynamoDB's is about 5 ms

	// Partitions, if set, is how many the items are spread over. Each takes PartitionRate
	// items a second and saves up at most one second's worth. The rest are throttled.
	Partitions int

	items, throttled atomic.Int64
	partitions       sync.Map // of *rate.Limiter
}

// PartitionRate is how many small items one of DynamoDB's partitions takes in a second. A new table has four.
const PartitionRate = 1000

// Throttled counts the puts that were refused.
func (d *Discard) Throttled() int64 { return d.throttled.Load() }

// admit reports whether an item's partition has room for it.
func (d *Discard) admit(item object) bool {
	number := int(crc32.ChecksumIEEE(item[d.Key])) % d.Partitions
	partition, _ := d.partitions.LoadOrStore(number, rate.NewLimiter(PartitionRate, PartitionRate))
	admitted := partition.(*rate.Limiter).Allow()
	if admitted {
		d.items.Add(1)
	} else {
		d.throttled.Add(1)
	}
	return admitted
}

// putWithinLimits answers a PutItem or a BatchWriteItem.
func (d *Discard) putWithinLimits(body []byte) answer {
	type put struct{ Item object }
	var request struct {
		put
		RequestItems map[string][]struct{ PutRequest put }
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return failure(err)
	}
	admitted := request.Item != nil && d.admit(request.Item)
	for table, puts := range request.RequestItems {
		left := slices.DeleteFunc(puts, func(p struct{ PutRequest put }) bool { return d.admit(p.PutRequest.Item) })
		if admitted, request.RequestItems[table] = len(left) < len(puts), left; len(left) == 0 {
			delete(request.RequestItems, table)
		}
	}
	if !admitted {
		return answer{Throttled.Status, fmt.Appendf(nil, `{"__type":"#%s"}`, Throttled.Code)}
	}
	return success(object{"UnprocessedItems": success(request.RequestItems).body})
}

// Items counts the puts so far.
func (d *Discard) Items() int64 { return d.items.Load() }

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }} //nolint:forbidigo // sync.Pool's signature

func (d *Discard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(r.Body); err != nil {
		return
	}
	a := answer{http.StatusOK, []byte("{}")}
	switch operation := strings.TrimPrefix(r.Header.Get("X-Amz-Target"), targetPrefix); {
	case d.Partitions > 0 && (operation == "BatchWriteItem" || operation == "PutItem"):
		a = d.putWithinLimits(body.Bytes())
	case operation == "BatchWriteItem":
		items := bytes.Count(body.Bytes(), []byte(`PutRequest"`))
		d.items.Add(int64(items))
		a.body = fmt.Appendf(nil, `{"ConsumedCapacity":[{"CapacityUnits":%d.0,"TableName":"discard"}],"UnprocessedItems":{}}`, items)
	case operation == "PutItem":
		d.items.Add(1)
		a.body = []byte(`{"ConsumedCapacity":{"CapacityUnits":1.0,"TableName":"discard"}}`)
	case operation == "Scan":
		a.body = []byte(`{"Count":0,"Items":[],"ScannedCount":0}`)
	case operation == "DescribeTable":
		var request struct{ TableName string }
		if err := json.Unmarshal(body.Bytes(), &request); err != nil {
			a = failure(err)
			break
		}
		a.body = fmt.Appendf(nil, `{"Table":{"TableName":%q,"TableId":"discard","TableStatus":"ACTIVE",
			"KeySchema":[{"AttributeName":%q,"KeyType":"HASH"}],"AttributeDefinitions":[{"AttributeName":%[2]q,"AttributeType":%q}]}}`,
			request.TableName, d.Key, d.KeyType)
	}
	time.Sleep(d.Delay)
	a.send(w, crc32.ChecksumIEEE(a.body))
}
