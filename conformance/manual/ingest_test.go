package manual

import (
	"net/http"
	"testing"

	"copyfan/conformance/rig"
)

func TestIngestGuide(t *testing.T) {
	t.Parallel()
	moto, bucket := rig.Moto(t), rig.Unique("drop-")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, moto+"/"+bucket, nil)
	must(t, err)
	reply, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, reply.Body.Close())
	result := openGuide(t, "ingest.md", t.TempDir(), "my-drop-bucket", bucket).follow("AWS_ENDPOINT_URL=" + moto)
	contains(t, result.OK(t), "No problems found.", "1 |  9.50\n  2 | 12.00\n(2 rows)", "orders/bad.csv, line 3, column total")
}
