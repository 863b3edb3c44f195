package processes

import (
	"os"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/conformance"
)

// The test binary is also the executors.
func TestMain(m *testing.M) {
	appmaster.Init()
	os.Exit(m.Run())
}

func TestConformance(t *testing.T) { conformance.Run(t, appmaster.Options{Master: "processes"}) }
