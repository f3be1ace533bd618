package manual

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"copyfan/conformance/rig"
)

// A guide is a page of docs/guides, as a reader follows it in one shell.
type guide struct {
	t     *testing.T
	dir   string
	steps []string // its sh blocks, which a test may edit
}

// openGuide takes pairs of a placeholder and its value. It gives the page a free port in place of 6543,
// and saves its first yaml block, if it has one, as copyfan.yaml in the reader's folder.
func openGuide(t *testing.T, name, dir string, placeholders ...string) *guide {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	must(t, listener.Close())
	text := strings.NewReplacer(append(placeholders, "6543", port)...).Replace(page(t, "docs/guides/"+name))
	if configs := examples(text, "yaml"); configs != nil {
		must(t, os.WriteFile(filepath.Join(dir, "copyfan.yaml"), []byte(configs[0]+"listen: 127.0.0.1:"+port), 0o600))
	}
	must(t, os.Symlink(rig.Binary(t), filepath.Join(dir, "copyfan")))
	return &guide{t: t, dir: dir, steps: examples(text, "sh")}
}

// follow runs the steps until one fails, and then stops what they have left in the background.
func (g *guide) follow(env ...string) rig.Result {
	g.t.Helper()
	shell := exec.Command("bash", "-ec", "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n"+strings.Join(g.steps, ""))
	path := []string{g.dir, filepath.Dir(rig.Program(g.t, "aws")), filepath.Dir(rig.Program(g.t, "psql")), os.Getenv("PATH")}
	shell.Dir = g.dir
	shell.Env = slices.Concat(env, rig.AWSEnv, []string{"PATH=" + strings.Join(path, ":"), "HOME=" + g.dir})
	return rig.Run(g.t, shell)
}
