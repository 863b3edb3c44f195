// Package appmaster is a Bobbin program's entry point and its driver.
//
// A program defines its jobs at package level, and calls [Main]:
//
//	var count = graph.Define("count", func(b *graph.Builder, path string) graph.Action[int64] { ... })
//
//	func main() {
//		appmaster.Main(func(c *appmaster.Context) error {
//			n, err := count.Run(c, os.Args[1])
//			...
//		})
//	}
//
// The same binary is started as every executor. There, Main serves tasks and never calls
// the function, so whatever a job needs from the driver must be among its arguments.
package appmaster
