//go:build s3

package storagetest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

const identities = `{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
	"credentials": [{"accessKey": "test-id", "secretKey": "test-secret"}]}]}`

// StartSeaweedFS runs $BOBBIN_TEST_WEED on loopback, with the bucket "data", and returns a client's variables.
func StartSeaweedFS(t *testing.T) map[string]string {
	weed := os.Getenv("BOBBIN_TEST_WEED")
	if weed == "" {
		t.Fatal("run this test with make test-s3")
	}
	shell, host := testcluster.NewShell(t), testcluster.Loopback()
	port := 10_000 + rand.IntN(10_000) // each service also takes its port plus 10,000
	server := shell.SpawnProgram(weed, "server", "-dir=.", "-ip="+host, "-ip.bind="+host, "-master.telemetry=false",
		"-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.minFreeSpace=0", "-s3", "-s3.port.iceberg=0",
		"-s3.config="+shell.WriteFile("identities.json", identities),
		"-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
		fmt.Sprint("-master.port=", port), fmt.Sprint("-volume.port=", port+1), fmt.Sprint("-filer.port=", port+2), fmt.Sprint("-s3.port=", port+3))
	env := map[string]string{
		"AWS_ENDPOINT_URL": fmt.Sprintf("http://%s:%d", host, port+3), "AWS_REGION": "us-east-1",
		"AWS_ACCESS_KEY_ID": "test-id", "AWS_SECRET_ACCESS_KEY": "test-secret",
	}
	admin, err := minio.New(fmt.Sprintf("%s:%d", host, port+3), &minio.Options{
		Creds: credentials.NewStaticV4(env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"], ""), Region: env["AWS_REGION"],
	})
	must(t, err)
	testcluster.Eventually(t, "SeaweedFS to make a bucket", func() bool {
		if server.Exited() {
			t.Fatal(server.Stderr())
		}
		return admin.MakeBucket(t.Context(), "data", minio.MakeBucketOptions{}) == nil
	})
	return env
}
