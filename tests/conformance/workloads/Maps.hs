-- Updates a map. The account and the gaps are kept by ghc_main.c.
module Maps where

import Control.Exception (evaluate)
import Control.Monad (foldM_, when)
import qualified Data.Map.Strict as Map

foreign export ccall work :: Int -> IO ()
foreign import ccall unsafe tick :: IO ()

work :: Int -> IO ()
work rounds = foldM_ add Map.empty [1 .. rounds * 10000]
  where add kept i = do
          when (i `mod` 16 == 0) tick
          evaluate (Map.insert (i * 7919 `mod` 50021) (toInteger i) kept)
