clickHouseUrl: [http://a, "https://b, http://c"]
pipelines:
  a: &a {inputSubscription: projects/p/subscriptions/s, columns: {x: /y}}
  b:
    <<: *a
    routes: [{when: {/k: 1}, table: t}]
