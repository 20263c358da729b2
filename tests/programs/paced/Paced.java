import java.util.Scanner;
import java.util.concurrent.locks.LockSupport;

/** A server under a steady load. Each line of stdin is how much to allocate in each of 300 ticks. */
public class Paced {
    static final Object[] kept = new Object[50_000];

    public static void main(String[] arguments) {
        Scanner input = new Scanner(System.in);
        System.out.println("ready");
        for (int at = 0; input.hasNextInt();) {
            long load = input.nextInt(), start = System.nanoTime();
            for (int tick = 1; tick <= 300; tick++) {
                for (long end = at + 16_000 * load; at < end; at++)
                    kept[at % kept.length] = new long[14];
                LockSupport.parkNanos(start + tick * 10_000_000L - System.nanoTime());
            }
            System.out.println("done");
        }
    }
}
