# A tour of Omega: three kinds of job, placed by three schedulers that share one cell.
#
#   omega up --once --members 3 --nodes 4 examples/tour.yaml
#
# Relative paths start from this file's folder. All that the tour writes goes under ../target/tour.

# A service: the cell keeps three replicas running, spread over the nodes, and restarts any that dies.
job: greeter
type: service
tasks: 3
ports: [http]                       # the cell picks a free port for each replica
resources: {cpu: 50m, memory: 16Mi} # what is reserved for each task
command: |
  echo "replica $OMEGA_TASK_INDEX is up on $OMEGA_NODE, and port $OMEGA_PORT_HTTP is its own"
  touch up
  exec sleep 2147483647
health: {command: test -e up}       # it counts as healthy once this passes

---
# A batch array: twelve copies of one command, each told its index. Each writes one verse of a carol.
job: verses
type: batch
tasks: 12
retries: 1                          # a task that fails gets one more try
resources: {cpu: 50m, memory: 16Mi}
workdir: .                          # without this, a task starts in an empty scratch folder
env:
  DAYS: first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
  GIFTS: >-
    a partridge in a pear tree, two turtle doves, three French hens, four calling birds,
    five gold rings, six geese a-laying, seven swans a-swimming, eight maids a-milking,
    nine ladies dancing, ten lords a-leaping, eleven pipers piping, twelve drummers drumming
command: |
  set -e
  day=$((OMEGA_TASK_INDEX + 1))
  mkdir -p ../target/tour/verses
  awk -v day=$day 'BEGIN {
    split(ENVIRON["DAYS"], days, " "); split(ENVIRON["GIFTS"], gifts, ", ")
    print "On the " days[day] " day of Christmas my true love sent to me"
    for (gift = day; gift >= 1; gift--) print gifts[gift]
  }' > ../target/tour/verses/day-$day.txt
  sleep 0.5                         # long enough to watch
  echo "wrote verse $day of $OMEGA_TASK_COUNT on $OMEGA_NODE"

---
# MapReduce: counts the words of those verses, with a map task for each file and two reduce tasks.
job: wordcount
type: mapreduce
after: [verses]                     # starts only once every verse is written
input: [../target/tour/verses/*.txt]
resources: {cpu: 50m, memory: 64Mi}

# Lines in; a line of "word<TAB>1" out for each word.
map: |
  tr A-Z a-z | awk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'

# Those lines in, sorted by word; each word and its total out, the most frequent first.
reduce: |
  awk -F '\t' '{ total[$1] += $2 } END { for (word in total) print word "\t" total[word] }' |
    sort -k2,2nr -k1,1
reducers: 2

output: ../target/tour/counts       # part-00000 and part-00001
overwrite: true                     # so that the tour can be taken again
