// Package testbrowser drives a headless Chromium, which must be in PATH, over its debugging pipe.
package testbrowser

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

// Browser has one tab. It answers yes to every dialog.
type Browser struct {
	t       testing.TB
	to      *os.File
	from    *os.File
	reader  *bufio.Reader
	lastID  int
	session string
	// Errors holds the exceptions that pages did not catch.
	Errors []string
}

type object = map[string]any

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Start returns a browser that is closed when the test ends. It can reach loopback addresses alone.
func Start(t testing.TB) *Browser {
	t.Helper()
	theirIn, to, err := os.Pipe()
	check(t, err)
	from, theirOut, err := os.Pipe()
	check(t, err)
	dir, err := os.MkdirTemp("", "bobbin-browser-")
	check(t, err)
	command := exec.Command("chromium", "--headless", "--remote-debugging-pipe", "--user-data-dir="+dir, "--hide-scrollbars",
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*")
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox") // It will not start as root otherwise.
	}
	command.ExtraFiles, command.SysProcAttr = []*os.File{theirIn, theirOut}, &syscall.SysProcAttr{Setpgid: true}
	check(t, command.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_, _ = command.Wait(), os.RemoveAll(dir)
	})
	b := &Browser{t: t, to: to, from: from, reader: bufio.NewReader(from)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.call("Page.enable", nil, nil)
	b.call("Runtime.enable", nil, nil)
	b.call("Emulation.setDeviceMetricsOverride", object{"width": 1280, "height": 720, "deviceScaleFactor": 1, "mobile": false}, nil)
	return b
}

func (b *Browser) send(method string, parameters object) int {
	b.lastID++
	message := object{"id": b.lastID, "method": method, "params": parameters}
	if b.session != "" {
		message["sessionId"] = b.session
	}
	text, err := json.Marshal(message)
	check(b.t, err)
	_, err = b.to.Write(append(text, 0))
	check(b.t, err)
	return b.lastID
}

// call leaves the result as it is if the browser refuses, as it does between two pages.
func (b *Browser) call(method string, parameters object, result any) {
	b.t.Helper()
	check(b.t, b.from.SetReadDeadline(time.Now().Add(testcluster.Patience)))
	for id := b.send(method, parameters); ; {
		text, err := b.reader.ReadBytes(0)
		check(b.t, err)
		var message struct {
			ID             int
			Method         string
			Params, Result json.RawMessage
		}
		check(b.t, json.Unmarshal(text[:len(text)-1], &message))
		switch {
		case message.Method == "Page.javascriptDialogOpening":
			b.send("Page.handleJavaScriptDialog", object{"accept": true})
		case message.Method == "Runtime.exceptionThrown":
			b.Errors = append(b.Errors, string(message.Params))
		case message.ID == id:
			if result != nil && message.Result != nil {
				check(b.t, json.Unmarshal(message.Result, result))
			}
			return
		}
	}
}

// Open goes to a page.
func (b *Browser) Open(url string) { b.call("Page.navigate", object{"url": url}, nil) }

// Eval returns the value of an expression, as text.
func (b *Browser) Eval(expression string) string {
	var answer struct{ Result struct{ Value string } }
	b.call("Runtime.evaluate", object{"expression": "(async () => String(await (" + expression + ")))()", "awaitPromise": true}, &answer)
	return answer.Result.Value
}

// Await waits until the page shows all of these texts.
func (b *Browser) Await(texts ...string) {
	b.t.Helper()
	var page string
	defer func() {
		if b.t.Failed() {
			b.t.Logf("the page says:\n%s\nerrors: %s", page, b.Errors)
		}
	}()
	for _, text := range texts {
		testcluster.Eventually(b.t, "the page shows "+text, func() bool {
			page = b.Eval("document.body.innerText")
			return strings.Contains(page, text)
		})
	}
}

// Type presses keys, one for each character. A carriage return is Enter, and a tab is Tab.
func (b *Browser) Type(keys string) {
	for _, r := range keys {
		key, special := map[rune]string{'\r': "Enter", '\t': "Tab"}[r]
		event := object{"type": "keyDown", "key": string(r), "text": string(r)}
		if special {
			event["key"], event["windowsVirtualKeyCode"] = key, r
		}
		b.call("Input.dispatchKeyEvent", event, nil)
		b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": event["key"]}, nil)
	}
}

// Screenshot saves the whole page as a PNG file.
func (b *Browser) Screenshot(path string) {
	var shot struct{ Data []byte }
	b.call("Page.captureScreenshot", object{"captureBeyondViewport": true}, &shot)
	check(b.t, os.WriteFile(path, shot.Data, 0o644))
}
