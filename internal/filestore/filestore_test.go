package filestore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"

	"copyfan/conformance/rig"
	"copyfan/internal/pgerr"
)

func readAll(t *testing.T, o Object) (string, error) {
	t.Helper()
	r, err := o.Stream(t.Context())
	if err != nil {
		return "", err
	}
	defer r.Close()
	content, err := io.ReadAll(r)
	return string(content), err
}

func testdata(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// text is what the files in testdata hold. That of xz has three blocks.
var text = strings.Repeat("1,one\n22,two\n", 50)

func packings(t testing.TB) map[string][]byte {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return map[string][]byte{
		"a.gz": zipped.Bytes(), "a.zst": zstd.EncodeTo(nil, []byte(text)), "a.bz2": testdata(t, "a.bz2"), "a.xz": testdata(t, "a.xz"),
	}
}

// Files may be joined, so the only cut that cannot be told is the one between the two.
func TestEveryCutOfCompressedDataFails(t *testing.T) {
	for name, one := range packings(t) {
		if got, err := readAll(t, Pipe("no extension", bytes.NewReader(one))); got != text {
			t.Errorf("%s was not known by its first bytes: %v", name, err)
		}
		two := bytes.Repeat(one, 2)
		for size := range len(two) + 1 {
			got, err := readAll(t, Pipe(name, bytes.NewReader(two[:size])))
			switch whole := size > 0 && size%len(one) == 0; {
			case whole && (err != nil || got != strings.Repeat(text, size/len(one))):
				t.Errorf("%s: %d bytes gave %d, %v", name, size, len(got), err)
			case !whole && (!pgerr.Is(err, pgerr.IOError) || errors.Is(err, io.EOF)):
				t.Errorf("%s cut at %d of %d: %v", name, size, len(one), err)
			}
		}
		one[len(one)-9] ^= 1
		if got, err := readAll(t, Pipe("no extension", bytes.NewReader(one))); err == nil && got != text {
			t.Errorf("%s with a flipped bit gave other text", name)
		}
	}
}

func TestWindowsAreBounded(t *testing.T) {
	const gigabyteWindow = "\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00a"
	if _, err := readAll(t, Pipe("a", strings.NewReader(gigabyteWindow))); !pgerr.Is(err, pgerr.ProgramLimitExceeded) {
		t.Errorf("a zstd window past the limit gave %v", err)
	}
	if _, err := readAll(t, Pipe("a", bytes.NewReader(testdata(t, "dictionary.xz")))); !pgerr.Is(err, pgerr.ProgramLimitExceeded) {
		t.Errorf("got %v", err)
	}
}

func sampleZip() []byte {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, method := range []uint16{zip.Store, zip.Deflate} {
		member, _ := w.CreateHeader(&zip.FileHeader{Name: fmt.Sprint(method), Method: method})
		_, _ = member.Write([]byte(text[:20]))
	}
	_ = w.Close()
	return packed.Bytes()
}

// unzip returns the content of each member.
func unzip(t *testing.T, archive []byte) (contents []string, _ error) {
	o := Object{Name: "a.zip", Size: int64(len(archive))}
	o.open = func(_ context.Context, offset, length int64, _ int) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(archive[offset : offset+length])), nil
	}
	members, err := Finder{}.Unzip(t.Context(), []Object{o})
	for i := 0; i < len(members) && err == nil; i++ {
		contents = append(contents, "")
		contents[i], err = readAll(t, members[i])
	}
	return contents, err
}

func TestDamagedZipLosesNothing(t *testing.T) {
	archive, want := sampleZip(), []string{text[:20], text[:20]}
	if got, err := unzip(t, archive); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v", got, err)
	}
	for at := range archive {
		if _, err := unzip(t, archive[:at]); !pgerr.Is(err, pgerr.IOError) {
			t.Errorf("a cut at %d gave %v", at, err)
		}
		flipped := slices.Clone(archive)
		flipped[at] ^= 2
		if got, err := unzip(t, flipped); err == nil && !slices.Equal(got, want) {
			t.Errorf("a flip at %d gave %q", at, got)
		}
	}
}

func FuzzArchives(f *testing.F) {
	f.Add(sampleZip())
	f.Add(testdata(f, "dictionary.xz"))
	f.Fuzz(func(t *testing.T, archive []byte) {
		if _, err := unzip(t, archive); pgerr.Is(err, pgerr.InternalError) || xzDictionary(archive) < 0 {
			t.Error(err)
		}
	})
}

func TestAFileThatChangesFails(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"cut":   func(path string) error { return os.Truncate(path, 100_000) },
		"grown": func(path string) error { return os.Truncate(path, 300_000) },
		"edited": func(path string) error {
			return errors.Join(os.WriteFile(path, make([]byte, 200_000), 0o600), os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour)))
		},
	} {
		path := filepath.Join(t.TempDir(), "a.csv")
		if err := os.WriteFile(path, bytes.Repeat([]byte("1\n"), 100_000), 0o600); err != nil {
			t.Fatal(err)
		}
		object, err := Finder{Unconfined: true}.One(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		r, err := object.Stream(t.Context())
		if err = errors.Join(err, change(path)); err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadAll(r); err == nil || !strings.Contains(err.Error(), "changed") {
			t.Errorf("a file that was %s gave %v", name, err)
		}
		_ = r.Close()
	}
}

// The server answers as S3 does for a bucket of another region, which no emulator has.
func TestABucketInAnotherRegion(t *testing.T) {
	rig.UseAWSEnv()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-3/s3/") {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-3")
			w.WriteHeader(http.StatusMovedPermanently)
			return
		}
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("1,one\n"))
	}))
	defer server.Close()
	object, err := Finder{S3: NewS3("", server.URL), Unconfined: true}.One(t.Context(), "s3://far/a.csv")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := readAll(t, object); got != "1,one\n" || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestGrantsCoverWholeParts(t *testing.T) {
	for grant, locations := range map[string]map[string]bool{
		"s3://bkt/in":  {"s3://bkt/in": true, "s3://bkt/in/a": true, "s3://bkt/in2": false, `s3://bkt/in/..\a`: false, "/bkt/in/a": false},
		"s3://bkt/in/": {"s3://bkt/in": false, "s3://bkt/in/": true},
		"s3://bkt":     {"s3://bkt/a": true, "s3://bkt2/a": false, "s3://bkt.other/a": false},
		"/":            {"/a": true, "a": false, "": false, "s3://bkt/a": false},
	} {
		parsed, err := ParseGrant(grant)
		if err != nil {
			t.Fatal(err)
		}
		for location, want := range locations {
			if _, err := (Finder{Grants: []Grant{parsed}}).permit(location); (err == nil) != want {
				t.Errorf("with %s, %q gave %v", grant, location, err)
			}
		}
	}
	for _, grant := range []string{"", "data", "s3://", "s3:///a", "s3://bkt/in/*", "/data/../etc"} {
		if _, err := ParseGrant(grant); err == nil {
			t.Errorf("%q was taken for a grant", grant)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add([]byte(`{"entries": [{"url": "s3://b/k", "mandatory": true, "meta": {"content_length": 9}}, {}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		entries, _ := parseManifest("m", text)
		for _, entry := range entries {
			if entry.URL == "" {
				t.Error("an entry has no url")
			}
		}
	})
}
