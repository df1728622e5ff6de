
inputSubscription: projects/p/subscriptions/s
clickHouseUrl: "https://[::1]:8443/path/"
clickHouseTable: 'events'
clickHouseDatabase: ${NO_SUCH_VARIABLE}$${
deadLetterTopic: projects/p/topics/t
windowSeconds: 5 # a comment
insertQuorum: auto
insertDeduplicate: yes
maxBufferedBytes: 1.5 GiB
missingField: strict
pubsubEndpoint: localhost
metricsListen: :9464
columns: {id: /user/~0id, kind: "attribute:kind"}
clickHouseSettings:
  async_insert: 0
  log_comment: |
    text
