<?php
// Makes cycles. PHP 8.2 counts its collections but does not time them, so this times each short
// stretch of work in which the count rose. That clock holds both traps too, so each ring is made
// large enough for collections to be long.
class Ring
{
    public $next;
}

class Nosy extends Ring
{
    public function __destruct()
    {
        gc_collect_cycles();  // inside a collection, so it does nothing
    }
}

function timed(callable $stretch, array &$account): void
{
    $runs = gc_status()['runs'];
    $start = hrtime(true);
    $stretch();
    $end = hrtime(true);
    if ($end - $start > 50000) {
        $account['gaps'] .= "$start $end\n";
    }
    if (gc_status()['runs'] > $runs) {
        $account['pauses_ns'][] = $end - $start;
    }
}

function ring(Ring $ring): void
{
    $ring->next = [[[$ring], [$ring]], [[$ring], [$ring]]];
}

echo "ready\n";
while (($line = fgets(STDIN)) !== false) {
    $before = gc_status();
    $account = ['pauses_ns' => [], 'gaps' => ''];
    gc_enable();
    for ($i = 0; $i < 10000 * (int)$line; $i++) {
        timed(fn() => ring(new Ring()), $account);
    }
    ring(new Nosy());
    for ($i = 0; $i < 3; $i++) {
        timed('gc_collect_cycles', $account);
    }
    gc_disable();
    $account['runs'] = gc_status()['runs'] - $before['runs'];
    $account['collected'] = gc_status()['collected'] - $before['collected'];
    file_put_contents(getenv('GAPS') ?: '/dev/null', $account['gaps']);
    unset($account['gaps']);
    echo json_encode($account), "\n";
}
