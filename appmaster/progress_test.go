package appmaster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

func TestAStagesLastLineComesBeforeTheProgramsNext(t *testing.T) {
	out, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = out
	config := cm.NewConfig()
	config.Master, config.Driver.EventLog = "local", false
	err = appmaster.Run(t.Context(), config, func(c *appmaster.Context) error {
		_, err := run(c, call{Tasks: 2}, nothing)
		fmt.Fprintln(out, "the answer")
		return err
	})
	if shown, _ := os.ReadFile(out.Name()); err != nil || !strings.HasSuffix(string(shown), "2/2 tasks done\nthe answer\n") {
		t.Errorf("stderr has %q, %v", shown, err)
	}
}
