package sharding_test

import (
	"fmt"
	"log"

	"github.com/everyshard/everyshard/sharding"
)

func ExampleAssign() {
	pin := int64(1)
	clusters := []sharding.Cluster{
		{ID: "a1", Name: "red", Server: "https://c1.example.com"},
		{ID: "b2", Name: "blue", Server: "https://C1.example.com:443/", Shard: &pin},
	}
	assignment, err := sharding.Assign(sharding.Legacy, 3, clusters, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(assignment.Distribution())
	for _, warning := range assignment.Warnings() {
		fmt.Println(warning.Message)
	}
	// Output:
	// map[https://C1.example.com:443/:1 https://c1.example.com:1]
	// clusters "red", "blue" are duplicates of the server "https://c1.example.com", so they share shard 1
}

func ExampleCache() {
	cache, err := sharding.NewCache(sharding.RoundRobin, 0, 2)
	if err != nil {
		log.Fatal(err)
	}
	red := sharding.Cluster{ID: "a1", Server: "https://c1.example.com"}
	blue := sharding.Cluster{ID: "b2", Server: "https://c1.example.com"}
	fmt.Println("before Init:", cache.IsManagedCluster(&blue))

	cache.Init([]sharding.Cluster{red, blue}, nil)
	cache.Delete(red)
	fmt.Println("without its duplicate:", cache.IsManagedCluster(&blue))
	// Output:
	// before Init: false
	// without its duplicate: true
}

func ExampleLegacyDistributionByURLFunction() {
	shardOf := sharding.LegacyDistributionByURLFunction(10)
	red := &sharding.Cluster{ID: "a1", Server: "https://c1.example.com"}
	blue := &sharding.Cluster{ID: "b2", Server: "https://c1.example.com/"}
	fmt.Println(shardOf(red) == shardOf(blue))
	// Output: true
}

func ExampleCanonicalServer() {
	fmt.Println(sharding.CanonicalServer("HTTPS://Rancher.example.com.:443/k8s/clusters/c-A/"))
	// Output: https://rancher.example.com/k8s/clusters/c-A
}
