"""Reads a cluster, and kills an application, through the yarn-api-client package."""
import sys
import time

from yarn_api_client import NodeManager, ResourceManager
from yarn_api_client.errors import APIError

manager_url, node_url, app, token = sys.argv[1:]


def auth(request):
    if token:
        request.headers["Authorization"] = "Bearer " + token
    else:
        request.prepare_url(request.url, {"user.name": "admin"})
    return request


def show(name, value):
    print(name, value, sep="\t")


manager, node = ResourceManager([manager_url], auth=auth), NodeManager(node_url, auth=auth)
show("state", manager.cluster_information().data["clusterInfo"]["state"])
show("memory", manager.cluster_metrics().data["clusterMetrics"]["totalMB"])
show("accepted", [a["name"] for a in manager.cluster_applications(states=["ACCEPTED"]).data["apps"]["app"]])
show("queue", round(manager.cluster_scheduler_queue("hourly")["capacity"]))
show("racks", [n["rack"] for n in manager.cluster_nodes().data["nodes"]["node"]])
show("attempts", len(manager.cluster_application_attempts(app).data["appAttempts"]["appAttempt"]))
show("healthy", node.node_information().data["nodeInfo"]["nodeHealthy"])
show("running", [c["totalMemoryNeededMB"] for c in node.node_containers().data["containers"]["container"] if c["state"] == "RUNNING"])
try:
    manager.cluster_application("application_1_9999")
except APIError as error:
    show("absent", "404" in str(error))
while manager.cluster_application_kill(app).data["state"] != "KILLED":
    time.sleep(0.1)
show("killed", manager.cluster_application(app).data["app"]["finalStatus"])
