module example.com/processes

go 1.26.0
