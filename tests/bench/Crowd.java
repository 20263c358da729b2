import java.util.concurrent.locks.LockSupport;

/** Holds so many parked threads, and collects for each byte that it reads. */
public class Crowd {
    public static void main(String[] arguments) throws Exception {
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--) {
            Thread thread = new Thread(() -> {
                while (true)
                    LockSupport.park();
            });
            thread.setDaemon(true);
            thread.start();
        }
        System.out.println("ready");
        while (System.in.read() >= 0) {
            System.gc();
            System.out.println("collected");
        }
    }
}
