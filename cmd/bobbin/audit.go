package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/audit"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func newClusterAuditCommand() *cobra.Command {
	command := &cobra.Command{Use: "audit", Short: "Show who submitted, killed or changed what", Args: cobra.NoArgs}
	request := new(api.AuditRequest)
	flags := command.Flags()
	flags.StringVar(&request.Caller, "user", "", "only this user's calls")
	flags.StringVar(&request.Action, "action", "", "only this action, such as submit or kill")
	flags.StringVar(&request.Object, "object", "", "only calls about this application, node, user or manager")
	flags.Int32Var(&request.Limit, "limit", 100, "how many of the latest entries to show")
	output := cli.AddOutputFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
		response, err := c.Audit(command.Context(), request)
		if err != nil {
			return err
		}
		for _, unread := range response.GetUnread() {
			command.PrintErrln("Entries may be missing, from " + text.Line(unread))
		}
		entries := describe.Each(response.GetEntries(), audit.NewEntry)
		return output.Print(entries, func(t *cli.Table) {
			t.Row("TIME", "CALLER", "ACTION", "OBJECT", "OUTCOME", "DETAIL")
			for _, e := range entries {
				t.Row(e.Time.Local().Format(time.DateTime), e.Caller, e.Action, cmp.Or(e.Object, "-"), e.Outcome, cmp.Or(e.Error, e.Detail))
			}
		})
	})
	return command
}
